"""Writes that wait for the database go in together, and share a flush or a round trip."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tallyboard.core.store.driver import Rows, Statement, StatementFailed

Outcome = list[Rows] | BaseException
Commit = Callable[[list[Sequence[Statement]], float], Sequence[Outcome]]
"""Runs batches in one transaction, in which one that fails undoes only itself."""


@dataclass(eq=False)
class Write:
    statements: Sequence[Statement]
    turn: threading.Event = field(default_factory=threading.Event)
    outcome: Outcome | None = None
    has_a_lane: bool = False


class Sharing:
    """Whoever has a lane commits for all who wait, then hands it to the first who still does."""

    def __init__(
        self,
        commit: Commit,
        lanes: int = 1,
        fits: Callable[[list[Sequence[Statement]]], bool] = lambda _: True,
        patience: float | None = None,
    ) -> None:
        """After `patience` seconds a write goes without a lane, since a request can hang."""
        self._commit, self._free, self._fits, self._patience = commit, lanes, fits, patience
        self._lock = threading.Lock()
        self._waiting: deque[Write] = deque()

    def write(self, statements: Sequence[Statement], timeout: float) -> list[Rows]:
        own, deadline = Write(statements), time.monotonic() + timeout
        with self._lock:
            if has_a_lane := self._free > 0:
                self._free -= 1
            else:
                self._waiting.append(own)
        if not has_a_lane:
            if self._wait(own, min(self._patience or timeout, timeout)):
                has_a_lane = own.has_a_lane
            elif not self._patience:
                raise StatementFailed("database is locked")
        if own.outcome is None:
            self._commit_with_others(own, max(deadline - time.monotonic(), 0.01), has_a_lane)
        if isinstance(own.outcome, BaseException):
            raise own.outcome
        return own.outcome or []

    def _wait(self, own: Write, seconds: float) -> bool:
        """Returns whether it was given a lane or an outcome in time."""
        try:
            return own.turn.wait(seconds) or (not self._withdraw(own) and own.turn.wait())
        except BaseException:  # Such as Ctrl-C, which must not take a lane with it.
            if not self._withdraw(own) and own.has_a_lane:
                self._pass_on_a_lane()
            raise

    def _pass_on_a_lane(self) -> None:
        with self._lock:
            if self._waiting:
                (first := self._waiting.popleft()).has_a_lane = True
                first.turn.set()
            else:
                self._free += 1

    def _withdraw(self, own: Write) -> bool:
        with self._lock:
            if is_waiting := own in self._waiting:
                self._waiting.remove(own)
            return is_waiting

    def _commit_with_others(self, own: Write, timeout: float, has_a_lane: bool) -> None:
        writes, batches = [own], [own.statements]
        with self._lock:
            while self._waiting and self._fits([*batches, self._waiting[0].statements]):
                writes.append(self._waiting.popleft())
                batches.append(writes[-1].statements)
        try:
            outcomes = self._commit(batches, timeout)
        except BaseException as error:
            outcomes = [error] * len(writes)
        if has_a_lane:
            self._pass_on_a_lane()
        # Even a refusal has waited for the commit, since it can rest on a write before it.
        for write, outcome in zip(writes, outcomes, strict=True):
            write.outcome = outcome
            write.turn.set()
