"""The driver for `/v2/pipeline`, the one HTTP endpoint that Turso documents."""

import json
import ssl
import time
from typing import Any

import httpx

from tallyboard.core.store.driver import NoAnswer
from tallyboard.core.store.hrana import HranaDriver, Step, failure


def http_client(url: str, token: str | None) -> httpx.Client:
    return httpx.Client(
        headers={"Authorization": f"Bearer {token}"} if token else {},
        # Plain HTTP needs no certificates, and loading them slows a cold start.
        verify=url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )


class PipelineDriver(HranaDriver):
    def __init__(self, url: str, token: str | None) -> None:
        super().__init__()
        self._url = url.rstrip("/") + "/v2/pipeline"
        self._http = http_client(url, token)

    def send(self, steps: list[Step], timeout: float) -> Any:
        batch = {"type": "batch", "batch": {"steps": steps}}
        try:
            reply = self._post({"requests": [batch, {"type": "close"}]}, timeout)["results"][0]
        except (TimeoutError, httpx.TimeoutException) as error:
            raise NoAnswer("it did not answer in time") from error
        except httpx.HTTPError as error:
            raise NoAnswer("the connection failed") from error
        if reply["type"] == "error":
            raise failure(reply["error"])
        return reply["response"]["result"]

    def close(self) -> None:
        self._http.close()

    def _post(self, request: dict[str, Any], timeout: float) -> Any:
        deadline = time.monotonic() + timeout
        body = bytearray()
        with self._http.stream("POST", self._url, json=request, timeout=timeout) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:  # httpx times each read, not the whole reply.
                    raise TimeoutError
        if not response.is_success:
            raise NoAnswer(f"it answered HTTP status {response.status_code}")
        return json.loads(body)
