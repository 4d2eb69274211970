"""Running the user's scripts in a worktree, and checking a commit in a clean one."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from tallyboard.fleet.command import TAIL_BYTES, Launch, Ran, Run, Sink, in_a_shell, run
from tallyboard.fleet.masking import Mask, secrets_in_files
from tallyboard.fleet.sandbox.box import Box, Grant
from tallyboard.fleet.sandbox.choosing import Sandboxes
from tallyboard.fleet.sandbox.view import Mount
from tallyboard.fleet.workspace.base import Tip
from tallyboard.fleet.workspace.workspaces import Workspaces
from tallyboard.fleet.workspace.worktree import Worktree


@dataclass(frozen=True)
class Shell:
    """Where and how scripts run."""

    environment: dict[str, str]
    mask: Mask
    sandboxes: Sandboxes
    timeout: float | None
    watch: Callable[[], None]
    log: Sink = len
    echo: bool = False
    root: Path = field(default_factory=Path.cwd)
    tail_bytes: int = TAIL_BYTES
    shared: tuple[Mount, ...] = ()
    """What a sandbox shows every command, besides the worktree."""
    box: Box | None = None

    def inside(self, worktree: Worktree, tip: Tip) -> Self:
        copied = secrets_in_files(worktree.path / name for name in worktree.notes["copied"])
        environment = worktree.environment(self.environment)
        sandbox = self.sandboxes.choose(worktree.repository, tip.config, self.environment)
        return replace(
            self,
            environment=environment,
            mask=self.mask.plus(copied),
            root=worktree.path,
            box=Box(sandbox, worktree) if sandbox else None,
        )

    def launch(self, script: str, subfolder: str, grant: Grant) -> AbstractContextManager[Launch]:
        plain = in_a_shell(script, self.root / subfolder, {**self.environment, **grant.variables})
        if not self.box:
            return nullcontext(plain)
        return self.box.launch(plain, replace(grant, mounts=(*self.shared, *grant.mounts)))

    def run(
        self,
        label: str,
        script: str,
        subfolder: str = "",
        stdin: Path = Path(os.devnull),
        stdout: Sink | None = None,
        grant: Grant | None = None,
    ) -> Ran:
        with self.launch(script, subfolder, grant or Grant()) as launch:
            how = self.timeout, self.mask, self.log, stdin, stdout, self.echo, self.tail_bytes
            return run(Run(label, launch, *how), self.watch)


def set_up(shell: Shell, tip: Tip) -> Ran | None:
    """Run `setup`, if there is one. Returns its run if it failed."""
    script = tip.config and tip.config.work.setup
    return ran if script and not (ran := shell.run("setup", script)).passed else None


def check_commit(
    workspaces: Workspaces, shell: Shell, commit: str, tip: Tip, check: Callable[[Shell], Ran]
) -> Ran:
    """The check's run, or that of `setup` if it got no further."""
    with workspaces.clean_copy("check", commit, tip) as worktree:
        shell = shell.inside(worktree, tip)
        return set_up(shell, tip) or check(shell)
