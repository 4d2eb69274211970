"""The functions' zip files. The same sources and pins always give the same bytes."""

import gzip
import hashlib
import json
import re
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tallyboard.board.catalog import routes
from tallyboard.board.memory.model import FILES, fetch
from tallyboard.core.errors import TallyError
from tallyboard_functions.cold_start import MODEL_FOLDER
from tallyboard_infra import toolchain

MAX_UNZIPPED_BYTES = 250 * 2**20  # Lambda's limit.
BUILDS_KEPT = 4
OUR_PACKAGES = ("tallyboard", "tallyboard_functions", "tallyboard_site")

# Paths in the installed tree that no function needs.
UNUSED = r"""
    bin/ | \.lock$ | .*\.(pyi|pyx|pxd|pxi|c|h)$ | pydantic/v1/
    | [^/]+\.dist-info/(RECORD|INSTALLER|REQUESTED|uv_cache\.json)
    | numpy/(.*/)?(tests|f2py|include|_examples)/ | .*\.a$ | onnxruntime/capi/libonnxruntime\.so
    | onnxruntime/(datasets|quantization|tools|transformers)/
    | botocore/data/(?!ssm/|s3/)[^/]+/
    | tallyboard/(client|core/backup|fleet|tools)/
    | tallyboard/(api/web/(server|gateway|connections)|board/upkeep/backups|types)\.py
"""
# Each bundle, and what it leaves out besides. `api` is the sweep's too.
BUNDLES = {
    "api": r"$^",
    "inbox": rf"botocore/data/s3/|{MODEL_FOLDER}/|cryptography|numpy|onnxruntime|tokenizers",
}


@dataclass(frozen=True)
class Bundle:
    path: Path

    @property
    def key(self) -> str:
        """Its name in S3, which changes exactly when its bytes do."""
        with self.path.open("rb") as file:
            return f"{self.path.stem}-{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}.zip"

    @property
    def unzipped_bytes(self) -> int:
        with zipfile.ZipFile(self.path) as archive:
            return sum(member.file_size for member in archive.infolist())

    def __str__(self) -> str:
        return f"{self.path.stem}: {self.unzipped_bytes / 2**20:.0f} MB of Lambda's 250"


def build(
    cache: Path, architecture: str, say: Callable[[str], None], model: str = "none"
) -> dict[str, Bundle]:
    """Build the bundles in `cache`, unless these very inputs have been built there before.

    `model` is the setting of that name. With `none`, the board will search by keyword.
    """
    sources = _our_files() | {"tallyboard_functions/routes.json": json.dumps(routes()).encode()}
    if model != "none":
        fetched = zip(FILES, fetch(model), strict=True)
        sources |= {f"{MODEL_FOLDER}/{name}": path.read_bytes() for name, path in fetched}
    folder = cache / _digest(sources, architecture)
    if not folder.exists():
        say(f"Building the bundles for python{toolchain.PYTHON} on {architecture}.")
        cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".building-", dir=cache) as scratch:
            _build(sources, architecture, Path(scratch))
            if not folder.exists():  # Another process may have built the same meanwhile.
                Path(scratch, "built").rename(folder)
    folder.touch()
    builds = sorted(cache.glob("[!.]*"), key=lambda each: each.stat().st_mtime)
    for old in builds[:-BUILDS_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    bundles = {name: Bundle(folder / f"{name}.zip") for name in BUNDLES}
    for bundle in bundles.values():
        if bundle.unzipped_bytes > MAX_UNZIPPED_BYTES:
            raise TallyError("TOO_LONG", f"A bundle is too big for Lambda. {bundle}.")
    return bundles


def _our_files() -> dict[str, bytes]:
    """From wherever the packages were imported: a checkout or an installed wheel."""
    found = {}
    for package in OUR_PACKAGES:
        root = Path(str(files(package)))
        for path in root.rglob("*"):
            name = f"{package}/{path.relative_to(root).as_posix()}"
            is_litter = re.search(r"/(\.|__pycache__)|~$", name)
            if path.is_file() and not is_litter and not re.match(UNUSED, name, re.VERBOSE):
                found[name] = path.read_bytes()
    return found


def _digest(sources: dict[str, bytes], architecture: str) -> str:
    recipe = [Path(__file__), Path(toolchain.__file__), *sorted(toolchain.REQUIREMENTS.iterdir())]
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in sources.items()}
    inputs = architecture, sorted(hashes.items()), [path.read_bytes() for path in recipe]
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:20]


def _build(sources: dict[str, bytes], architecture: str, scratch: Path) -> None:
    tree, built = scratch / "tree", scratch / "built"
    toolchain.install("functions.txt", tree, architecture)
    if any(name.startswith(MODEL_FOLDER) for name in sources):
        toolchain.install("embedding.txt", tree, architecture)
    for name, path in _files_in(tree):
        if re.match(UNUSED, name, re.VERBOSE):
            path.unlink()
    for name, data in sources.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(data)
    _trim_aws_data(tree / "botocore" / "data")
    toolchain.compile_bytecode(tree)
    built.mkdir()
    for bundle, left_out in BUNDLES.items():
        with zipfile.ZipFile(built / f"{bundle}.zip", "w") as archive:
            for name, path in _files_in(tree):
                if not re.match(left_out, name):
                    member = zipfile.ZipInfo(name)  # Dated 1980, and readable whatever the umask.
                    member.external_attr = 0o100644 << 16
                    archive.writestr(member, path.read_bytes(), zipfile.ZIP_DEFLATED)


def _trim_aws_data(data: Path) -> None:
    """Every cold start parses these files, and most of them is prose, or other services."""
    services = {path.parts[-3] for path in data.glob("*/*/service-2.json*")}

    def trimmed(found: dict[str, Any]) -> dict[str, Any]:
        if "partition" in found:
            found["services"] = {x: each for x, each in found["services"].items() if x in services}
        return (
            found | {"documentation": ""} if isinstance(found.get("documentation"), str) else found
        )

    for path in [*data.glob("endpoints.json*"), *data.glob("*/*/service-2.json*")]:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            document = json.load(file, object_hook=trimmed)
        path.unlink()
        path.with_name(path.name.removesuffix(".gz")).write_text(json.dumps(document))


def _files_in(tree: Path) -> list[tuple[str, Path]]:
    paths = (path for path in tree.rglob("*") if path.is_file())
    return sorted((path.relative_to(tree).as_posix(), path) for path in paths)
