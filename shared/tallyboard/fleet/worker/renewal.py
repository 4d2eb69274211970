"""Keeping a lease alive while a command runs."""

import math
import threading
import time
from dataclasses import dataclass
from typing import Self

from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError, is_passing

RETRY_SECONDS = 0.5
STEP_SECONDS = 1
GRACE_AT_A_CAP = 2
CAPPED = "capped"


class LeaseLost(Exception):
    pass


class Stopped(Exception):
    """The board has asked for the attempt to end: `question`, `stopped`, `paused` or `capped`."""


@dataclass
class Cap:
    """Whether the board has said that a cap is reached."""

    _reached_at: float = math.inf

    def hear(self, stop: str | None) -> None:
        if stop == CAPPED:
            self._reached_at = min(self._reached_at, time.monotonic())

    def check(self) -> None:
        """A cap stops only a model. Work that is finished is still checked and delivered."""
        if self._reached_at < math.inf:
            raise Stopped(CAPPED)

    def check_in_a_turn(self) -> None:
        """An agent reports its cost just before it ends its turn, so it gets a moment for that."""
        if time.monotonic() > self._reached_at + GRACE_AT_A_CAP:
            raise Stopped(CAPPED)


class Renewal:
    """Renews on a thread. The lease counts as lost once the board could have ended it."""

    def __init__(self, client: Client, task_id: str, fence: int, ttl: int, asked_at: float) -> None:
        self._client = client
        self._task_id = task_id
        self._fence = fence
        self._ttl = ttl
        self._refusal: str | None = None
        self._stop: str | None = None
        self._step = self._sent_step = ""
        self.cap = Cap()
        self._done = threading.Event()
        self._confirm(asked_at)

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    def check(self) -> None:
        if self._refusal:
            raise LeaseLost(self._refusal)
        if time.time() >= self._held_until:
            raise LeaseLost("The lease could not be renewed in time.")
        if self._stop:
            raise Stopped(self._stop)

    def hear(self, stop: str | None) -> None:
        self.cap.hear(stop)
        self._stop = stop if stop and stop != CAPPED else self._stop

    def show(self, step: str) -> None:
        """Put it on the task, within a second."""
        self._step = step

    def renew(self) -> None:
        asked_at, step = time.time(), self._step
        lease = self._client.renew_lease(
            task=self._task_id, fence=self._fence, progress=step or None
        )
        self._sent_step = step
        self.hear(lease.stop)
        self._confirm(asked_at)

    def _confirm(self, asked_at: float) -> None:
        # By the wall clock, which unlike the monotonic one runs on while a laptop sleeps. The
        # board counts in whole seconds, so its lease can be up to one shorter.
        self._held_until = asked_at + self._ttl - 1

    def _keep_renewing(self) -> None:
        due = time.monotonic() + self._ttl / 4
        while not self._done.wait(min(due - time.monotonic(), STEP_SECONDS)):
            if time.monotonic() < due and self._step == self._sent_step:
                continue
            try:
                self.renew()
            except TallyError as error:
                if not is_passing(error):
                    self._refusal = error.message
                    return
                due = time.monotonic() + RETRY_SECONDS
            else:
                due = time.monotonic() + self._ttl / 4
