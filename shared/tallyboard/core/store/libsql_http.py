"""The driver for sqld's `/v1/batch`, and the only module that knows libsql-client."""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

import aiohttp
from libsql_client.client import LibsqlError
from libsql_client.http import HttpClient

from tallyboard.core.store.driver import NoAnswer
from tallyboard.core.store.hrana import HranaDriver, Step, failure

T = TypeVar("T")


class LibsqlHttpDriver(HranaDriver):
    """Runs the async client on a loop of its own: the sync one has no concurrency or deadline."""

    def __init__(self, url: str, token: str | None) -> None:
        super().__init__()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="libsql", daemon=True)
        self._thread.start()
        self._client = self._await(_connect(url, token))

    def send(self, steps: list[Step], timeout: float) -> Any:
        # The library's own `batch` cannot take the write lock first, or let one part fail alone.
        sending = self._client._send("POST", "v1/batch", {"batch": {"steps": steps}})
        try:
            return self._await(asyncio.wait_for(sending, timeout))["result"]
        except LibsqlError as error:
            raise failure({"code": error.code, "message": str(error)}) from error
        except TimeoutError as error:
            raise NoAnswer("it did not answer in time") from error
        except aiohttp.ClientError as error:
            raise NoAnswer("the connection failed") from error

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
