"""Sweeping from a client that works straight on a database, where nothing else would.

No call waits for it. A long-lived client sweeps in the background, and any other as it ends.
"""

import atexit
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tallyboard.board.upkeep.jobs import JOBS
from tallyboard.board.upkeep.sweep import sweep_quietly
from tallyboard.client.keyring import digest
from tallyboard.core.kernel.board import Board
from tallyboard.core.store.store import Store

SWEEP_SECONDS = 60
LONG_LIVED_SECONDS = 10
BUDGET_SECONDS = 0.3

_unfinished: dict[str, "Upkeep"] = {}
"""The latest for each database, since a program need not close its client."""


@atexit.register
def _finish_all() -> None:
    for upkeep in list(_unfinished.values()):
        upkeep.finish()


@dataclass
class Upkeep:
    board: Board
    is_on: bool = True
    _has_written: bool = False
    _next: float = field(default_factory=lambda: time.monotonic() + LONG_LIVED_SECONDS)
    _thread: threading.Thread | None = None
    _ended: bool = False

    def begin(self) -> None:
        """For a program that stays, and shows whether the sweep is running."""
        if self.is_on:
            self._sweep_in_haste(fully=False)

    def after_a_call(self, writes: bool) -> None:
        self._has_written |= writes
        _unfinished[self.board.settings.db] = self
        is_running = self._thread and self._thread.is_alive()
        if self.is_on and not is_running and time.monotonic() >= self._next:
            self._next = time.monotonic() + SWEEP_SECONDS / 4
            how = self.board, True, lambda: not self._ended
            self._thread = threading.Thread(target=self._sweep, args=how, daemon=True)
            self._thread.start()

    def finish(self) -> None:
        was_ended, self._ended = self._ended, True
        if _unfinished.get(self.board.settings.db) is self:
            _unfinished.pop(self.board.settings.db, None)
        if self._thread:
            self._thread.join()
        if self.is_on and not was_ended:
            self._sweep_in_haste(self._has_written)

    def _sweep_in_haste(self, fully: bool) -> None:
        hasty = Board(Store(self.board.store.driver, 1), self.board.settings)
        end = time.monotonic() + BUDGET_SECONDS
        self._sweep(hasty, fully, lambda: time.monotonic() < end)

    def _sweep(self, board: Board, fully: bool, goes_on: Callable[[], bool]) -> None:
        if self._takes_the_turn(fully):
            sweep_quietly(board, [job for job in JOBS if fully or not job.is_slow], goes_on)

    def _takes_the_turn(self, fully: bool) -> bool:
        """One process in a home has it each minute. None has, if the home cannot be written."""
        settings = self.board.settings
        mark = settings.home / "swept" / digest(f"{settings.db} {fully}")
        try:
            if mark.exists() and 0 <= time.time() - mark.stat().st_mtime < SWEEP_SECONDS:
                return False
            mark.parent.mkdir(exist_ok=True)
            mark.touch()
        except OSError:
            return False
        return True
