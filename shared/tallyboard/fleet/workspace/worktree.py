"""A git worktree under the home, with a record beside it that outlives its process.

Its process holds a lock on the record. So a record that is not locked is of an abandoned worktree.
"""

import fcntl
import json
import os
import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, Self

from tallyboard.client.git import REDIRECTING
from tallyboard.client.keyring import make_private_folder
from tallyboard.fleet.workspace.repository import Git, Repository

VARIABLE = "TALLY_WORKSPACE"


def folder_in(home: Path) -> Path:
    return home.resolve() / "worktrees"


def _last_notes(text: str) -> dict[str, Any]:
    lines = text.split("\n")[:-1]  # Not one that a crash cut short.
    notes: dict[str, Any] = json.loads(lines[-1]) if lines else {}
    return notes


def kept_in(home: Path) -> list[Path]:
    """The worktrees that hold work which could not be committed."""
    records = sorted(folder_in(home).glob("*.json"))
    kept = [x.with_suffix("") for x in records if _last_notes(x.read_text()).get("kept")]
    return [path for path in kept if path.exists()]


class Worktree:
    def __init__(self, repository: Repository, record: IO[str], notes: dict[str, Any]) -> None:
        self.repository = repository
        self.path = Path(record.name).with_suffix("")
        self.notes = notes
        self._record = record

    @classmethod
    def reserve(cls, repository: Repository, home: Path, name: str, /, **notes: Any) -> Self:
        """It has the same path each time, if that is free."""
        make_private_folder(folder := folder_in(home))
        for number in count(1):
            path = folder / (name if number == 1 else f"{name}_{number}")
            with suppress(FileExistsError):
                if not (path.exists() or path.with_suffix(".box").exists()):
                    record = path.with_suffix(".json").open("x")
                    break
        fcntl.flock(record, fcntl.LOCK_EX)
        worktree = cls(repository, record, {})
        worktree.note(repository=str(repository.common_dir), **notes)
        return worktree

    @classmethod
    def abandoned(cls, repository: Repository, home: Path) -> Iterator[Self]:
        """The caller gets the lock of each, and must `remove` it or `let_go`."""
        for path in sorted(folder_in(home).glob("*.json")):
            with suppress(FileNotFoundError, ValueError):
                if _last_notes(path.read_text()).get("repository") != str(repository.common_dir):
                    continue
                record = path.open("r+")
                try:
                    fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    record.close()
                    continue
                if os.fstat(record.fileno()).st_nlink:
                    yield cls(repository, record, _last_notes(record.read()))
                else:
                    record.close()

    def note(self, **notes: Any) -> None:
        self.notes |= notes
        print(json.dumps(self.notes), file=self._record, flush=True)

    @property
    def git(self) -> Git:
        return Git(self.path, Path(self.notes["git_dir"]), **self.repository.identity)

    @property
    def box(self) -> Path:
        """What its sandbox needs is kept here. It exists only if a command has run in one."""
        return self.path.with_suffix(".box")

    @property
    def is_intact(self) -> bool:
        link, git_dir = self.path / ".git", Path(self.notes["git_dir"])
        return link.is_file() and (git_dir / "HEAD").exists() and linked(link) == git_dir

    def check_out(self, commit: str, branch: str | None = None) -> None:
        where = ("-B", branch, "--no-track") if branch else ("--detach",)
        with self.repository.locked():
            whole = "-c", "core.sparseCheckout=false"  # Or it gets the patterns of the user's.
            add = "worktree", "add", "--quiet", "--force", "--no-checkout"
            self.repository.git(*whole, *add, *where, str(self.path), commit)
            self.note(git_dir=str(linked(self.path / ".git")))
        self.git("reset", "--quiet", "--hard")

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """For a command in it. If that removes `.git`, its git must not find one further up."""
        ceilings = filter(None, [str(self.path.parent), given.get("GIT_CEILING_DIRECTORIES")])
        own = {VARIABLE: str(self.path), "GIT_CEILING_DIRECTORIES": os.pathsep.join(ceilings)}
        return {name: value for name, value in given.items() if name not in REDIRECTING} | own

    def end_processes(self) -> None:
        """Kill what a command in it started and detached. Only Linux shows which those are."""
        mark = os.fsencode(f"\0{VARIABLE}={self.path}\0")
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                is_its = mark in b"\0" + (process / "environ").read_bytes()
                if is_its and int(process.name) != os.getpid():
                    os.kill(int(process.name), signal.SIGKILL)

    def remove_files(self) -> None:
        remove_folder(self.path)
        remove_folder(self.box)
        if git_dir := self.notes.get("git_dir"):
            with self.repository.locked():
                remove_folder(Path(git_dir))
                self.note(git_dir=None)  # Another worktree can be given that name now.

    def remove(self) -> None:
        self.remove_files()
        Path(self._record.name).unlink(missing_ok=True)
        self.let_go()

    def let_go(self) -> None:
        self._record.close()


def linked(link: Path) -> Path:
    return (link.parent / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()).resolve()


def remove_folder(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # Some tools leave folders that are read-only.
        for parent, inner, _ in os.walk(folder):
            for each in (Path(parent, name) for name in (".", *inner)):
                with suppress(OSError):
                    if not each.is_symlink():
                        each.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
