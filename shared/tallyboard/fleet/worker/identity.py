"""An attempt's own identity: the member that its agent acts as, for as long as it runs."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tallyboard.board.tasks.models import Task
from tallyboard.client import hosts
from tallyboard.client.binding import connection_of
from tallyboard.client.client import Client
from tallyboard.core.config import ATTEMPT_VARIABLE
from tallyboard.core.kernel.identity import hash_key
from tallyboard.core.sessions import new_attempt_key, session_name

if TYPE_CHECKING:
    from tallyboard.fleet.worker.relay import Relay

TALLY = (sys.executable, "-P", "-m", "tallyboard")


def is_an_attempt_on(task: int, member: str) -> bool:
    return bool(re.fullmatch(rf"task-{task}-[0-9a-f]{{8}}", member))


@dataclass(frozen=True)
class Identity:
    url: str
    key: str
    project: str | None
    programs: Path
    """A folder that has this installation's `tally`."""

    @property
    def variables(self) -> dict[str, str]:
        return {
            ATTEMPT_VARIABLE: f"{self.url} {self.key}",
            "TALLY_URL": self.url,
            "TALLY_KEY": self.key,
            "TALLY_PROJECT": self.project or "",
            hosts.VARIABLE: hosts.NO_SESSION,
        }


@contextmanager
def identity_for(
    client: Client, relay: "Relay", task: Task, which: dict[str, Any], scratch: Path
) -> Iterator[Identity]:
    """`which` names the attempt. The board learns of the key only if the agent uses it."""
    key, job = new_attempt_key(), "review" if "review" in which else "task"
    name = session_name(f"{job}-{task.number}", f"{connection_of(client).key} {task.id}")

    @cache
    def join() -> None:
        client.join_attempt(**which, name=name, key_sha256=hash_key(key))

    (programs := scratch / "bin").mkdir()
    (programs / "tally").write_text(f'#!/bin/sh\nexec {shlex.join(TALLY)} "$@"\n')
    (programs / "tally").chmod(0o755)
    with relay.admitting(key, join):
        yield Identity(relay.url, key, task.project, programs)
