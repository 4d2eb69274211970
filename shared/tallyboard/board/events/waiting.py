"""Long polls. One thread reads for all of a process's waiters, and wakes only those concerned.

If each polled for itself, a hundred of them would crowd out the board's real work.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tallyboard.board.events.reasons import (
    ABOUT,
    IS_EVENT,
    ROWS_PER_POLL,
    reason,
    who_may_be_concerned,
)
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import (
    JOURNAL_END,
    Answer,
    ReadBatch,
    Runner,
    json_array,
    json_object,
)
from tallyboard.core.kernel.fields import Result, to_json
from tallyboard.core.store import trace

MAX_WAITERS = 4000


@dataclass(eq=False)
class Waiter:
    agent: str
    cursor: int
    """Nothing up to here concerns it."""
    woken: threading.Event = field(default_factory=threading.Event)
    wake: Callable[[], None] = lambda: None


class Near(Result):
    end: int
    agents: set[str]


class News(Result):
    concerned: list[int]


_lock = threading.Lock()
_waiting: dict[Runner, list[Waiter]] = {}


class Parked(Exception):
    """There is nothing yet. Read again from the waiter's cursor once it wakes, or at `until`."""

    def __init__(self, board: Runner, agent: str, cursor: int, until: float) -> None:
        if len(_waiting.get(board, ())) >= MAX_WAITERS:
            message = f"{MAX_WAITERS} long polls are waiting already. Poll without `wait`."
            raise TallyError("TOO_MANY", message, retry_after=5)
        self._board, self._waiter, self._until = board, Waiter(agent, cursor), until
        self._trace = trace.current()

    @property
    def seconds(self) -> float:
        return max(self._until - time.monotonic(), 0)

    def rest(self) -> dict[str, Any]:
        """The fields to read again with."""
        return {"cursor": self._waiter.cursor, "wait": self.seconds}

    @contextmanager
    def waiting(self, wake: Callable[[], None] = lambda: None) -> Iterator[threading.Event]:
        board, waiter = self._board, self._waiter
        waiter.wake = wake
        with _lock:
            if board not in _waiting:
                _waiting[board] = []
                watch = partial(_watch, board, self._trace)
                threading.Thread(target=watch, name="events", daemon=True).start()
            _waiting[board].append(waiter)
        try:
            yield waiter.woken
        finally:
            with _lock:
                _waiting[board].remove(waiter)

    def wait(self) -> None:
        with self.waiting() as woken:
            woken.wait(self.seconds)


def _watch(board: Runner, first: trace.Trace) -> None:
    trace.join(first)  # A function has one waiter, whose log line so counts these reads.
    while True:
        time.sleep(board.settings.event_poll_seconds)
        with _lock:
            if not _waiting[board]:
                del _waiting[board]
                return
            waiters = [waiter for waiter in _waiting[board] if not waiter.woken.is_set()]
        # Through an outage they wait on, and each one's own last read reports it.
        with suppress(Exception):
            _wake_the_concerned(board, waiters)


def _wake_the_concerned(board: Runner, waiters: list[Waiter]) -> None:
    """It first finds who might be, since asking of each waiter for each row would not scale."""
    start = min((each.cursor for each in waiters), default=0)
    near = board.read(partial(_near, start))
    maybe = [x for x in waiters if x.agent in near.agents and x.cursor < near.end]
    news = board.read(partial(_news, maybe, near.end)) if maybe else News(concerned=[])
    for waiter in (maybe[number] for number in news.concerned):
        waiter.woken.set()
        waiter.wake()
    for waiter in waiters:
        if not waiter.woken.is_set():
            waiter.cursor = max(waiter.cursor, near.end)


def _near(start: int, batch: ReadBatch) -> Answer[Near]:
    batch.bind(start=start)
    end = f"min({JOURNAL_END}, :start + {ROWS_PER_POLL})"
    agents = json_array("name", f"FROM ({who_may_be_concerned(':start', end)}) WHERE name NOT NULL")
    return Answer(Near, json_object(end=end, agents=agents))


def _news(waiters: list[Waiter], end: int, batch: ReadBatch) -> Answer[News]:
    batch.bind(waiters=to_json([[waiter.agent, waiter.cursor] for waiter in waiters]), end=end)
    concerned = f"""
        FROM (
            SELECT key, json_extract(value, '$[0]') AS name, json_extract(value, '$[1]') AS cursor
            FROM json_each(:waiters) LIMIT -1
        ) w
        WHERE EXISTS (
            SELECT 1 FROM journal j NOT INDEXED {ABOUT}
            WHERE j.seq > w.cursor AND j.seq <= :end AND {IS_EVENT}
                AND {reason("w.name")} IS NOT NULL
        )
    """
    return Answer(News, json_object(concerned=json_array("w.key", concerned)))
