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
            if own.turn.wait(min(self._patience or timeout, timeout)) or not self._withdraw(own):
                own.turn.wait()
                has_a_lane = own.outcome is None
            elif not self._patience:
                raise StatementFailed("database is locked")
        if own.outcome is None:
            self._commit_with_others(own, max(deadline - time.monotonic(), 0.01), has_a_lane)
        if isinstance(own.outcome, BaseException):
            raise own.outcome
        return own.outcome or []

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
        with self._lock:
            if has_a_lane and self._waiting:
                self._waiting.popleft().turn.set()
            else:
                self._free += has_a_lane
        # Even a refusal has waited for the commit, since it can rest on a write before it.
        for write, outcome in zip(writes, outcomes, strict=True):
            write.outcome = outcome
            write.turn.set()
