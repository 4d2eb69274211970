"""The user's repository, as the fleet's programs use it: with no hooks, and by its own path."""

import fcntl
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tallyboard.client.git import GitFailed, git, git_bytes

# Settings of the user's that would run a program, act on more than was asked, or garble our text.
_PLAIN = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.splitIndex": "false",
    "core.logAllRefUpdates": "true",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "rerere.enabled": "false",
    "submodule.recurse": "false",
    "log.showSignature": "false",
    "i18n.commitEncoding": "UTF-8",
}
PLAINLY = tuple(word for name, value in _PLAIN.items() for word in ("-c", f"{name}={value}"))


class Git:
    """Git is told where its files are, so that it can never find another repository."""

    def __init__(self, folder: Path, git_dir: Path, **variables: str) -> None:
        self.folder = folder
        self.git_dir = git_dir
        self.variables = variables

    def raw(self, *args: str, stdin: bytes = b"", **variables: str) -> bytes:
        places = f"--git-dir={self.git_dir}", f"--work-tree={self.folder}"
        variables = self.variables | variables
        return git_bytes(self.folder, *places, *PLAINLY, *args, stdin=stdin, **variables)

    def __call__(self, *args: str, stdin: bytes = b"", **variables: str) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, **variables)).strip()

    def ask(self, *args: str) -> str | None:
        """The answer, or None if git says no."""
        try:
            return self(*args)
        except GitFailed:
            return None

    def names(self, *args: str, stdin: bytes = b"") -> list[str]:
        """The answer of a command that ends each item with a NUL."""
        return os.fsdecode(self.raw(*args, stdin=stdin)).split("\0")[:-1]

    def commit(self, name: str) -> str | None:
        return self.ask("rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}")

    def tree(self, commit: str) -> str:
        return self("rev-parse", f"{commit}^{{tree}}")

    def reaches(self, tip: str, commit: str) -> bool:
        return tip == commit or self.ask("merge-base", "--is-ancestor", commit, tip) is not None

    def file(self, commit: str, path: str) -> bytes | None:
        try:
            return self.raw("cat-file", "blob", f"{commit}:{path}")
        except GitFailed:
            return None


@contextmanager
def trusting_times(index: Path) -> Iterator[None]:
    """Git reads again each file that is as new as the index. That takes long, and a file that was
    committed before its line in .gitattributes then looks changed."""
    os.utime(index, (later := time.time() + 2, later))
    try:
        yield
    finally:
        os.utime(index)


def joined(names: Iterable[str]) -> bytes:
    """For git's standard input, under `-z`."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


class Repository:
    def __init__(self, folder: Path, agent: str = "tallyboard") -> None:
        """`agent` names the author of commits, on a machine where git has no user."""
        places = "--show-toplevel", "--git-common-dir", "--absolute-git-dir", "--show-prefix"
        root, common, own, *prefix = git(folder, "rev-parse", *places).split("\n")
        self.root = Path(root)
        self.subfolder = "".join(prefix)
        self.common_dir = (folder / common).resolve()
        self.git = Git(self.root, Path(own))
        self.agent = agent

    @cached_property
    def identity(self) -> dict[str, str]:
        """Variables for a command that commits."""
        if all(self.git.ask("config", f"user.{each}") for each in ("name", "email")):
            return {}
        made_up = {"NAME": self.agent, "EMAIL": f"{self.agent}@tallyboard.invalid"}
        variables = {
            f"GIT_{who}_{x}": made_up[x] for who in ("AUTHOR", "COMMITTER") for x in made_up
        }
        return {name: os.environ.get(name) or value for name, value in variables.items()}

    @cached_property
    def has_lfs(self) -> bool:
        return bool(self.git.ask("config", "--get-regexp", r"^filter\.lfs\."))

    @cached_property
    def git_version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.git("version"))[:2]))

    @contextmanager
    def locked(self, name: str = "tally") -> Iterator[None]:
        """Git fails, and does not wait, when another is changing the same refs or worktrees."""
        with (self.common_dir / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def is_being_rebased(self, branch: str) -> bool:
        """No worktree has it checked out meanwhile, but ending the rebase will move it."""
        places = "rebase-*/head-name", "worktrees/*/rebase-*/head-name"
        files = (file for place in places for file in self.common_dir.glob(place))
        return any(os.fsdecode(file.read_bytes()).strip() == branch for file in files)

    def refs(self, *patterns: str) -> dict[str, "Ref"]:
        form = "--format=%(objectname) %(refname) %(worktreepath)"
        rows = (
            f"{x} ".split(" ", 2) for x in self.git("for-each-ref", form, *patterns).split("\n")
        )
        return {row[1]: Ref(row[0], row[2][:-1]) for row in rows if row[0]}


class Ref(NamedTuple):
    commit: str
    checked_out_in: str
