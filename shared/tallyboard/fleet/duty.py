"""Holding a duty, for as long as a piece of work takes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError, is_passing
from tallyboard.fleet.faults import Interrupted

RETRY_SECONDS = 0.5


class DutyLost(Exception):
    """Another process may be doing it now."""


@dataclass
class HeldDuty:
    fence: int
    held_until: float
    memo: str | None = None
    """What its last holder left."""
    ended: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if time.time() >= self.held_until:
            raise DutyLost

    def watch(self, stop: threading.Event) -> None:
        """For work under it, which also ends when its process is told to."""
        if stop.is_set():
            raise Interrupted
        self.check()


@contextmanager
def holding(
    client: Client, name: str, project: str | None, seconds: int
) -> Iterator[HeldDuty | None]:
    """It gives None if another process has the duty."""
    which: dict[str, Any] = {"duty": name, "project": project}
    lasts = seconds - 1  # The board counts in whole seconds.
    asked_at = time.time()
    try:
        taken = client.take_duty(**which, ttl_seconds=seconds)
    except TallyError as error:
        if error.code != "NOT_CLAIMABLE":
            raise
        yield None
        return
    duty = HeldDuty(taken.fence, asked_at + lasts, taken.memo)

    def keep_renewing() -> None:
        pause = seconds / 4
        while not duty.ended.wait(pause):
            try:
                asked_at = time.time()
                client.renew_duty(**which, fence=duty.fence, ttl_seconds=seconds)
                duty.held_until, pause = asked_at + lasts, seconds / 4
            except TallyError as error:
                if not is_passing(error):
                    duty.held_until = 0
                    return
                pause = RETRY_SECONDS

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield duty
    finally:
        duty.ended.set()
        with suppress(TallyError):
            client.release_duty(**which, fence=duty.fence)
