"""The driver for `/v2/pipeline`, the one HTTP endpoint that Turso documents."""

import base64
import json
import ssl
import time
from collections.abc import Sequence
from typing import Any

import httpx

from tallyboard.core.store.driver import NoAnswer, Rows, Statement, StatementFailed


def http_client(url: str, token: str | None) -> httpx.Client:
    return httpx.Client(
        headers={"Authorization": f"Bearer {token}"} if token else {},
        # Plain HTTP needs no certificates, and loading them slows a cold start.
        verify=url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )


class PipelineDriver:
    loses_replies = True
    has_vectors = True

    def __init__(self, url: str, token: str | None) -> None:
        self._url = url.rstrip("/") + "/v2/pipeline"
        self._http = http_client(url, token)

    def execute(self, statements: Sequence[Statement], write: bool, timeout: float) -> list[Rows]:
        batch = {"type": "batch", "batch": {"steps": _steps(statements, write)}}
        try:
            reply = self._post({"requests": [batch, {"type": "close"}]}, timeout)["results"][0]
            if reply["type"] == "error":
                raise _failure(reply["error"])
            result = reply["response"]["result"]
            for error in filter(None, result["step_errors"]):
                raise _failure(error)
            return [
                [tuple(map(_decode, row)) for row in step["rows"]]
                for step in result["step_results"][1:-2]
            ]
        except (TimeoutError, httpx.TimeoutException) as error:
            raise NoAnswer("it did not answer in time") from error
        except httpx.HTTPError as error:
            raise NoAnswer("the connection failed") from error
        except (LookupError, TypeError, ValueError) as error:
            raise NoAnswer("its answer is not libSQL's") from error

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


def _steps(statements: Sequence[Statement], write: bool) -> list[dict[str, Any]]:
    """A pipeline carries on after an error, so each step is conditional on the one before."""
    steps: list[dict[str, Any]] = [{"stmt": {"sql": "BEGIN IMMEDIATE" if write else "BEGIN"}}]
    for sql, args in [*statements, Statement("COMMIT", {})]:
        named = [{"name": f":{name}", "value": _encode(value)} for name, value in args.items()]
        succeeded = {"type": "ok", "step": len(steps) - 1}
        steps.append({"condition": succeeded, "stmt": {"sql": sql, "named_args": named}})
    uncommitted = {"type": "not", "cond": {"type": "ok", "step": len(steps) - 1}}
    return [*steps, {"condition": uncommitted, "stmt": {"sql": "ROLLBACK"}}]


def _failure(error: dict[str, Any]) -> Exception:
    if (error.get("code") or "SQL").startswith(("SQL", "ARGS_")):
        return StatementFailed(error["message"])
    return NoAnswer(f"it answered {error['code']}: {error['message']}")


def _encode(value: Any) -> dict[str, Any]:
    match value:
        case None:
            return {"type": "null"}
        case int():
            return {"type": "integer", "value": str(int(value))}
        case float():
            return {"type": "float", "value": value}
        case bytes():
            return {"type": "blob", "base64": base64.b64encode(value).decode()}
    return {"type": "text", "value": value}


def _decode(cell: dict[str, Any]) -> Any:
    match cell["type"]:
        case "integer":
            return int(cell["value"])
        case "blob":
            return base64.b64decode(cell["base64"] + "==")  # The server leaves out the padding.
    return cell.get("value")
