"""Running the user's scripts in a worktree, and checking a commit in a clean one."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from tallyboard.fleet.command import TAIL_BYTES, Ran, Run, Sink, run
from tallyboard.fleet.masking import Mask, secrets_in_files
from tallyboard.fleet.workspace.base import Tip
from tallyboard.fleet.workspace.workspaces import Workspaces
from tallyboard.fleet.workspace.worktree import Worktree


@dataclass(frozen=True)
class Shell:
    """Where and how scripts run."""

    environment: dict[str, str]
    mask: Mask
    timeout: float | None
    watch: Callable[[], None]
    log: Sink = len
    echo: bool = False
    root: Path = field(default_factory=Path.cwd)
    tail_bytes: int = TAIL_BYTES

    def inside(self, worktree: Worktree) -> Self:
        copied = secrets_in_files(worktree.path / name for name in worktree.notes["copied"])
        environment = worktree.environment(self.environment)
        return replace(
            self, environment=environment, mask=self.mask.plus(copied), root=worktree.path
        )

    def run(
        self,
        label: str,
        script: str,
        subfolder: str = "",
        stdin: Path = Path(os.devnull),
        stdout: Sink | None = None,
        **variables: str,
    ) -> Ran:
        command = Run(
            label,
            script,
            self.root / subfolder,
            self.environment | variables,
            self.timeout,
            self.mask,
            self.log,
            stdin,
            stdout,
            self.echo,
            self.tail_bytes,
        )
        return run(command, self.watch)


def set_up(shell: Shell, tip: Tip) -> Ran | None:
    """Run `setup`, if there is one. Returns its run if it failed."""
    script = tip.config and tip.config.work.setup
    return ran if script and not (ran := shell.run("setup", script)).passed else None


def check_commit(
    workspaces: Workspaces, shell: Shell, commit: str, tip: Tip, check: Callable[[Shell], Ran]
) -> Ran:
    """The check's run, or that of `setup` if it got no further."""
    with workspaces.clean_copy("check", commit, tip) as worktree:
        shell = shell.inside(worktree)
        return set_up(shell, tip) or check(shell)
