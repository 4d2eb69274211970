"""Where an attempt's or a review's agent runs, and all that it is given there."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tallyboard.fleet.checks import Shell
from tallyboard.fleet.sandbox.agent_settings import AgentSettings
from tallyboard.fleet.sandbox.box import Grant
from tallyboard.fleet.sandbox.view import Mount, shown
from tallyboard.fleet.worker.identity import Identity
from tallyboard.fleet.worker.meter import Meter
from tallyboard.fleet.worker.policy import Executor

MAX_LISTED = 20


def result_in(scratch: Path) -> Path:
    """In a folder of its own, since a sandboxed command may write to no other part of `scratch`."""
    (folder := scratch / "out").mkdir(exist_ok=True)
    return folder / "result.json"


def shared_from(scratch: Path) -> tuple[Mount, ...]:
    return shown(scratch), shown(result_in(scratch).parent, True)


def refusals(refused: list[str]) -> str:
    """For a delivery's notes."""
    each = [f"`{use[:200]}`" for use in dict.fromkeys(refused)]
    more = f", and {len(each) - MAX_LISTED} more in its log" * (len(each) > MAX_LISTED)
    return f"The agent was refused: {', '.join(each[:MAX_LISTED])}{more}." if each else ""


class Admitted(NamedTuple):
    shell: Shell
    grant: Grant


@dataclass
class Venue:
    shell: Shell
    subfolder: str
    scratch: Path
    identity: Identity | None
    meter: Meter
    allowed: tuple[str, ...] = ()
    """What an agent may run outside a sandbox."""
    show: Callable[[str], None] = lambda step: None
    refused: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.shell.root / self.subfolder

    @property
    def result(self) -> Path:
        return result_in(self.scratch)

    @contextmanager
    def admit(
        self,
        executor: Executor,
        variables: Mapping[str, str],
        is_the_work: bool,
        sessions: Path | None = None,
    ) -> Iterator[Admitted]:
        """How to run it. In a sandbox, a coding agent gets a copy of its settings."""
        shell, own = self.shell, dict(variables)
        if identity := self.identity:
            own |= identity.variables
            path = f"{identity.programs}{os.pathsep}{shell.environment.get('PATH', os.defpath)}"
            environment = shell.environment | {"PATH": path}
            shell = replace(shell, environment=environment, mask=shell.mask.plus([identity.key]))
        if not (shell.box and executor.known):
            yield Admitted(shell, Grant(own, (), is_the_work))
            return
        with ExitStack() as stack:
            folder = stack.enter_context(shell.box.fresh_folder())
            settings = AgentSettings(executor.known, shell.environment, folder, sessions)
            stack.callback(settings.keep_logins)
            watch = shell.watch

            def watch_the_login_too() -> None:
                settings.keep_logins()
                watch()

            grant = Grant(settings.variables | own, settings.mounts, is_the_work)
            yield Admitted(replace(shell, watch=watch_the_login_too), grant)
