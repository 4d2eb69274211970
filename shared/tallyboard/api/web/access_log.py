"""One line of JSON for each request. It holds no path or query, where a token or a note can be."""

import json
import secrets
import time
import traceback
from contextlib import suppress
from typing import TextIO

from flask import Request, Response

from tallyboard.core.store import trace

REQUEST_ID = "tallyboard.request_id"
"""The WSGI variable by which a platform passes its own id for the request."""

_encode = json.JSONEncoder(separators=(",", ":")).encode


class LogLine:
    def __init__(self, request: Request) -> None:
        self.id: str = request.environ.get(REQUEST_ID) or secrets.token_hex(8)
        self.operation: str | None = None
        self.code: str | None = None
        self._crash: dict[str, object] = {}
        self._trace = trace.start()
        self._started = time.perf_counter()

    def note_crash(self, error: Exception) -> None:
        # Without the exception's message, which can quote what the caller sent.
        frames = traceback.extract_tb(error.__traceback__)
        stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        self._crash = {"exception": type(error).__name__, "stack": stack}

    def write(self, response: Response, log: TextIO) -> None:
        line = {
            "id": self.id,
            "operation": self.operation,
            "agent": self._trace.agent,
            "status": response.status_code,
            "code": self.code,
            "ms": round((time.perf_counter() - self._started) * 1000, 1),
            "round_trips": self._trace.round_trips,
        }
        with suppress(OSError):  # The request's work is done, whatever became of the log.
            log.write(_encode(line | self._crash) + "\n")
            log.flush()
