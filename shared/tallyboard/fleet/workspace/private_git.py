"""The git directory that a sandboxed command gets in place of its worktree's own.

It borrows the repository's objects, and has no remote. A command can write anything into it, such
as a hook or a link, so nothing outside the sandbox works on it. Its plain files are copied, and of
those only objects, which are hashed again, and a few files of state are taken back.
"""

import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tallyboard.client.git import GitFailed
from tallyboard.fleet.workspace.repository import Git
from tallyboard.fleet.workspace.worktree import Worktree

NOTE = "private_git"
STASH = "logs/refs/stash"
REBASES = ("rebase-merge/orig-head", "rebase-apply/orig-head")
STATE = ("MERGE_HEAD", "MERGE_MSG", "logs/HEAD", STASH, *REBASES)
SHARED = ("shallow", "info/exclude")
LEFT_OUT = ("objects/info", "modules", "lfs")
SETTINGS = (
    r"^(user\.(name|email)|extensions\.objectformat"
    r"|core\.(repositoryformatversion|filemode|ignorecase|symlinks|autocrlf|eol))$"
)
MAX_STATE_BYTES = 1 << 30

_HASH = re.compile(rb"\b(?:[0-9a-f]{64}|[0-9a-f]{40})\b")


def read_plain_file(path: Path, limit: int, dir_fd: int | None = None) -> bytes | None:
    """For what a sandboxed command has written, which may be a link or a pipe in a file's place."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=dir_fd)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                with open(descriptor, "rb", closefd=False) as file:
                    return file.read(limit)
        finally:
            os.close(descriptor)
    return None


def borrowed_objects(worktree: Worktree) -> list[Path]:
    """The repository's own folder of objects, and any that it borrows from."""
    found = [worktree.repository.common_dir / "objects"]
    for folder in found:
        with suppress(FileNotFoundError):
            lines = os.fsdecode((folder / "info/alternates").read_bytes()).splitlines()
            others = ((folder / line).resolve() for line in lines if line[:1] not in ("", "#"))
            found += [each for each in others if each not in found]
    return found


def make(worktree: Worktree, folder: Path) -> None:
    """Fill a new folder with the worktree's present state."""
    git, common = worktree.git, worktree.repository.common_dir
    for name in "objects/info", "refs":
        (folder / name).mkdir(parents=True)
    (folder / "objects/info/alternates").write_bytes(os.fsencode(f"{common / 'objects'}\n"))
    for source, names in (git.git_dir, ("index", *STATE)), (common, SHARED):
        for name in names:
            if (source / name).is_file():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source / name, folder / name)
    listing = "for-each-ref", "--format=%(objectname) %(refname)"
    refs = git.raw(*listing, "refs/heads", "refs/tags", "refs/remotes")
    (folder / "packed-refs").write_bytes(refs)
    branch = git.ask("symbolic-ref", "-q", "HEAD")
    (folder / "HEAD").write_text(f"ref: {branch}\n" if branch else f"{git('rev-parse', 'HEAD')}\n")
    (folder / "config").write_bytes(os.fsencode(_settings(git)))


def _settings(git: Git) -> str:
    lines = ["[core] logAllRefUpdates = true", "[gc] auto = 0", "[maintenance] auto = false"]
    for each in git.names("config", "-z", "--get-regexp", SETTINGS):
        name, _, value = each.partition("\n")
        quoted = re.sub(r'["\\]', r"\\\g<0>", " ".join(value.split()))
        lines.append('[{}] {} = "{}"'.format(*name.split("."), quoted or "true"))
    return "\n".join(lines) + "\n"


def fetch(worktree: Worktree) -> None:
    """Bring the worktree's own git directory up to date with the agent's, if it has one."""
    if (noted := worktree.notes.get(NOTE)) and Path(noted).is_dir():
        with TemporaryDirectory(dir=worktree.box) as copy:
            _copy_plain_files(Path(noted), Path(copy))
            _take_back(worktree, Path(copy))


def _copy_plain_files(folder: Path, copy: Path) -> None:
    """It follows no link at any depth, even one that is made meanwhile."""
    for place, folders, files, descriptor in os.fwalk(folder):
        inside = Path(place).relative_to(folder)
        folders[:] = [name for name in folders if str(inside / name) not in LEFT_OUT]
        (copy / inside).mkdir(exist_ok=True)
        for name in files:
            if (content := read_plain_file(Path(name), MAX_STATE_BYTES, descriptor)) is not None:
                (copy / inside / name).write_bytes(content)
    with suppress(FileNotFoundError):  # By this time git knows which files it must read again.
        os.utime(copy / "index", ns=((folder / "index").lstat().st_mtime_ns,) * 2)


def _take_back(worktree: Worktree, folder: Path) -> None:
    git = worktree.git
    state = {name: read_plain_file(folder / name, MAX_STATE_BYTES) for name in STATE}
    index, head = _copy_index(folder, git), _head(folder)
    named = [head or b"", *(state[name] or b"" for name in STATE if name != "MERGE_MSG")]
    _copy_objects(worktree, folder, [*_HASH.findall(b" ".join(named)), *_staged(git, index)])
    if head:
        git("update-ref", "HEAD", head.decode())
    if index:
        index.replace(git.git_dir / "index")
    for name, content in state.items():
        if content is not None:
            (git.git_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (git.git_dir / name).write_bytes(content)
        elif name != "logs/HEAD":
            (git.git_dir / name).unlink(missing_ok=True)


def _head(folder: Path) -> bytes | None:
    head = (read_plain_file(folder / "HEAD", 4096) or b"").strip()
    if head.startswith(b"ref: refs/") and b".." not in head and b"\0" not in head:
        name = head.removeprefix(b"ref: ")
        packed = read_plain_file(folder / "packed-refs", MAX_STATE_BYTES) or b""
        listed = re.search(rb"(?m)^(\w+) " + re.escape(name) + b"$", packed)
        loose = read_plain_file(folder / os.fsdecode(name), 4096)
        head = loose.strip() if loose else listed[1] if listed else b""
    return head if _HASH.fullmatch(head) else None


def _copy_index(folder: Path, git: Git) -> Path | None:
    if not (folder / "index").is_file():
        return None
    return Path(shutil.copy2(folder / "index", git.git_dir / "fetched-index"))


def _staged(git: Git, index: Path | None) -> list[bytes]:
    listed = git.raw("ls-files", "-z", "--stage", GIT_INDEX_FILE=str(index)) if index else b""
    entries = [each.split(b"\t", 1) for each in listed.split(b"\0") if each]
    if any({b"", b"..", b".git"} & set(path.lower().split(b"/")) for _, path in entries):
        raise GitFailed("CONFLICT", "The command's index names a path that git does not allow.")
    return [about.split()[1] for about, _ in entries if not about.startswith(b"160000")]


def _copy_objects(worktree: Worktree, folder: Path, names: list[bytes]) -> None:
    git, own = worktree.git, worktree.repository.common_dir / "objects"
    (folder / "objects").mkdir(exist_ok=True)
    theirs = {
        "GIT_OBJECT_DIRECTORY": str(folder / "objects"),
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(own))),
    }

    def missing(names: set[bytes], **variables: str) -> set[bytes]:
        asked = b"".join(name + b"\n" for name in names)
        answers = git.raw("cat-file", "--batch-check=%(objectname)", stdin=asked, **variables)
        return {line.split()[0] for line in answers.splitlines() if b" " in line}

    if (new := missing(set(names))) and (new := new - missing(new, **theirs)):
        wanted = b"\n".join([*new, f"^{worktree.notes['began']}\n".encode()])
        packing = "-c", "core.commitGraph=false", "pack-objects", "--revs", "--local", "--stdout"
        pack = git.raw(*packing, "--quiet", "--no-use-bitmap-index", stdin=wanted, **theirs)
        git.raw("unpack-objects", "-q", "--strict", stdin=pack)
