"""The tools that build for Lambda: uv, and a Python of the runtime's version."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from uv import find_uv_bin

from tallyboard.core.errors import TallyError

PYTHON = "3.13"
REQUIREMENTS = Path(__file__).with_name("requirements")
PLATFORMS = {"x86_64": "x86_64-manylinux_2_34", "arm64": "aarch64-manylinux_2_34"}


def run(purpose: str, *command: str | Path, **variables: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        said = (done.stderr or done.stdout).strip()[-1500:]
        raise TallyError("UNAVAILABLE", f"Could not {purpose}:\n{said}")
    return done.stdout.strip()


@cache
def lambda_python() -> Path:
    """Bytecode is tied to a version of Python, so only that version can make it."""
    if sys.version.startswith(f"{PYTHON}."):
        return Path(sys.executable)
    uv, wanted = find_uv_bin(), f"cpython@{PYTHON}"
    purpose = f"find or fetch Python {PYTHON}. Install it, and put python{PYTHON} on PATH"
    find = (uv, "python", "find", "--system", "--no-project", wanted)
    try:
        return Path(run(purpose, *find, PYENV_VERSION=PYTHON))  # Wakes pyenv's shim, if any.
    except TallyError:
        run(purpose, uv, "python", "install", "--no-bin", wanted)
        return Path(run(purpose, *find, "--managed-python"))


def install(requirements: str, folder: Path, architecture: str) -> None:
    """Install exactly the pinned wheels, for Lambda's platform and not this machine's."""
    run(
        f"install the packages of {requirements}",
        *(find_uv_bin(), "pip", "install", "--quiet", "--no-deps", "--only-binary", ":all:"),
        *("--python", lambda_python(), "--python-platform", PLATFORMS[architecture]),
        *("--link-mode", "copy", "--target", folder, "--requirements", REQUIREMENTS / requirements),
    )


def compile_bytecode(folder: Path) -> None:
    """Unchecked, because a zip file's times mean nothing and Lambda cannot write its own."""
    run(
        "compile the bytecode",
        *(lambda_python(), "-S", "-m", "compileall", "-q", "-f", "-o", "0"),
        *("--invalidation-mode", "unchecked-hash", "-s", folder, "-p", "/var/task", folder),
        PYTHONHASHSEED="0",
        PYTHONPYCACHEPREFIX="",
    )
