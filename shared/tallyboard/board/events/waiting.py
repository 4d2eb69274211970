"""Long polls. One thread reads for all of a process's waiters, and wakes only those concerned.

If each polled for itself, a hundred of them would crowd out the board's real work.
"""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from tallyboard.board.events.reasons import ABOUT, IS_EVENT, ROWS_PER_POLL, reason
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

MAX_WAITERS = 200  # Each holds one of the server's threads, and some must stay free.


@dataclass(eq=False)
class Waiter:
    agent: str
    cursor: int
    """Nothing up to here concerns it."""
    woken: threading.Event = field(default_factory=threading.Event)


class News(Result):
    end: int
    concerned: list[int]


_lock = threading.Lock()
_waiting: dict[Runner, list[Waiter]] = {}


def wait_for_event(board: Runner, agent: str, cursor: int, seconds: float) -> int:
    """Wait until something after `cursor` may concern `agent`. Returns where to read from."""
    waiter = Waiter(agent, cursor)
    with _lock:
        if board not in _waiting:
            _waiting[board] = []
            watch = partial(_watch, board, trace.current())
            threading.Thread(target=watch, name="events", daemon=True).start()
        if len(_waiting[board]) >= MAX_WAITERS:
            message = f"{MAX_WAITERS} long polls are waiting already. Poll without `wait`."
            raise TallyError("TOO_MANY", message, retry_after=5)
        _waiting[board].append(waiter)
    try:
        waiter.woken.wait(seconds)
    finally:
        with _lock:
            _waiting[board].remove(waiter)
    return waiter.cursor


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
            news = board.read(partial(_news, waiters))
            for number, waiter in enumerate(waiters):
                if number in news.concerned or news.end > waiter.cursor + ROWS_PER_POLL:
                    waiter.woken.set()
                else:
                    waiter.cursor = news.end


def _news(waiters: list[Waiter], batch: ReadBatch) -> Answer[News]:
    batch.bind(waiters=to_json([[waiter.agent, waiter.cursor] for waiter in waiters]))
    concerned = f"""
        FROM (
            SELECT key, json_extract(value, '$[0]') AS name, json_extract(value, '$[1]') AS cursor
            FROM json_each(:waiters) LIMIT -1
        ) w
        WHERE EXISTS (
            SELECT 1 FROM journal j NOT INDEXED {ABOUT}
            WHERE j.seq > w.cursor AND j.seq <= w.cursor + {ROWS_PER_POLL} AND {IS_EVENT}
                AND {reason("w.name")} IS NOT NULL
        )
    """
    return Answer(News, json_object(end=JOURNAL_END, concerned=json_array("w.key", concerned)))
