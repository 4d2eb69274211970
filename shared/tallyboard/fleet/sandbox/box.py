"""A worktree in a sandbox, with a $HOME and a git directory of its own.

Nothing is ever mounted at, or written to, a path that an earlier command could have made a link of.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from tallyboard.fleet.command import Launch
from tallyboard.fleet.sandbox.sandbox import Sandbox
from tallyboard.fleet.sandbox.view import Mount, linked_from_home, shown
from tallyboard.fleet.workspace import private_git
from tallyboard.fleet.workspace.worktree import Worktree, remove_folder


@dataclass(frozen=True)
class Grant:
    """What one command gets that the others in its workspace do not."""

    variables: Mapping[str, str] = field(default_factory=dict)
    mounts: tuple[Mount, ...] = ()
    is_the_work: bool = False
    """What it does with git is kept."""


@dataclass(frozen=True)
class Box:
    sandbox: Sandbox
    worktree: Worktree

    @contextmanager
    def fresh_folder(self) -> Iterator[Path]:
        self.worktree.box.mkdir(mode=0o700, exist_ok=True)
        folder = Path(mkdtemp(dir=self.worktree.box))
        try:
            yield folder
        finally:
            remove_folder(folder)

    @contextmanager
    def launch(self, inside: Launch, grant: Grant) -> Iterator[Launch]:
        worktree, git_dir = self.worktree, self.worktree.git.git_dir
        with self.fresh_folder() as folder:
            home = self._home()
            mounts = [
                *grant.mounts,
                shown(home, True),
                shown(worktree.path, True),
                shown(worktree.path / ".git"),
                Mount(git_dir, self._git_dir(folder, grant.is_the_work), True),
                *[shown(git_dir / "modules")] * (git_dir / "modules").is_dir(),
                *map(shown, private_git.borrowed_objects(worktree)),
            ]
            own = {"HOME": str(home), **worktree.repository.identity, **grant.variables}
            yield self.sandbox.launch(inside, own, mounts, folder / "start")

    def _home(self) -> Path:
        """`setup`, the agent and the check share it, as they share what is installed there."""
        if not (home := self.worktree.box / "home").exists():
            home.mkdir()
            listed = (each.target for each in self.sandbox.listed)
            # The deepest first, so that no link is made through another.
            for path in sorted({*listed, *linked_from_home(Path.home())}, reverse=True):
                with suppress(ValueError, FileExistsError):
                    link = home / path.relative_to(Path.home())
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(path)
        return home

    def _git_dir(self, folder: Path, is_the_work: bool) -> Path:
        worktree = self.worktree
        made = (worktree.box if is_the_work else folder) / "git"
        if not made.exists():
            private_git.make(worktree, made)
            if is_the_work:
                worktree.note(**{private_git.NOTE: str(made)})
        return made
