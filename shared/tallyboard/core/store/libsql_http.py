"""The driver for sqld's `/v1/batch`, and the only module that knows libsql-client."""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

import aiohttp
from libsql_client.client import InStatement, LibsqlError
from libsql_client.http import HttpClient

from tallyboard.core.store.driver import NoAnswer, Rows, Statement, StatementFailed

T = TypeVar("T")

# The library opens with a deferred BEGIN, which fails under contention when a batch reads before
# it writes. These swap it for a transaction that holds the write lock and still rolls back whole.
TAKE_WRITE_LOCK: list[InStatement] = ["COMMIT", "BEGIN IMMEDIATE"]


class LibsqlHttpDriver:
    """Runs the async client on a loop of its own: the sync one has no concurrency or deadline."""

    loses_replies = True
    has_vectors = True

    def __init__(self, url: str, token: str | None) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="libsql", daemon=True)
        self._thread.start()
        self._client = self._await(_connect(url, token))

    def execute(self, statements: Sequence[Statement], write: bool, timeout: float) -> list[Rows]:
        opening = TAKE_WRITE_LOCK if write else []
        batch = self._client.batch([*opening, *statements])
        try:
            results = self._await(asyncio.wait_for(batch, timeout))
        except LibsqlError as error:
            if error.code.startswith(("SQL", "ARGS_")):
                raise StatementFailed(str(error)) from None
            raise NoAnswer(f"it answered {error}") from error
        except TimeoutError as error:
            raise NoAnswer("it did not answer in time") from error
        except aiohttp.ClientError as error:
            raise NoAnswer("the connection failed") from error
        except (KeyError, TypeError, ValueError) as error:
            raise NoAnswer("its answer is not libSQL's") from error
        return [[row.astuple() for row in result.rows] for result in results[len(opening) :]]

    def close(self) -> None:
        if self._loop.is_closed():
            return
        self._await(self._client.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _await(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


async def _connect(url: str, token: str | None) -> HttpClient:
    # A coroutine, because the client's session binds to the running loop.
    return HttpClient(url.rstrip("/") + "/", auth_token=token)
