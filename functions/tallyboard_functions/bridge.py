"""Running a Flask app on function URL events, through Mangum, which speaks only ASGI.

The general WSGI adapters use a thread for each call, and drop a body that has no Content-Length.
A function has the whole request at once and answers one at a time, so it needs neither.
"""

import asyncio
import atexit
import io
import json
import sys
from collections.abc import Callable
from functools import cache
from typing import Any
from wsgiref.types import WSGIApplication

from flask import Response
from mangum import Mangum
from mangum.types import Receive, Scope, Send

from tallyboard.api.web.access_log import REQUEST_ID
from tallyboard.api.web.pauses import BUFFERED
from tallyboard.api.web.responses import envelope
from tallyboard.core.errors import TallyError

Event = dict[str, Any]
Handler = Callable[[Event, Any], Event]

_LOOP = asyncio.new_event_loop()
atexit.register(_LOOP.close)


class FunctionUrl:
    """A handler that starts its app on the first request, and again on the next if that fails."""

    def __init__(self, start: Callable[[], WSGIApplication]) -> None:
        self.warm = cache(lambda: _handler_for(start()))

    def __call__(self, event: Event, context: Any) -> Event:
        try:
            handle = self.warm()
        except TallyError as error:
            request_id = event["requestContext"].get("requestId")
            print(json.dumps({"id": request_id, "status": 503, "cold_start": error.message}))
            unavailable = TallyError("UNAVAILABLE", error.message)
            return {
                "statusCode": 503,
                "headers": {"content-type": "application/json", "retry-after": "2"},
                "body": envelope(unavailable, f"https://{event['requestContext']['domainName']}"),
            }
        return handle(event, context)


def _handler_for(app: WSGIApplication) -> Handler:
    async def asgi(scope: Scope, receive: Receive, send: Send) -> None:
        body = (await receive()).get("body", b"")
        response = Response.from_app(app, _environ(scope, body), buffered=True)
        headers = [(name.lower().encode(), value.encode()) for name, value in response.headers]
        start = {"type": "http.response.start", "status": response.status_code, "headers": headers}
        await send(start)
        await send({"type": "http.response.body", "body": response.get_data()})

    asyncio.set_event_loop(_LOOP)
    mangum = Mangum(asgi, lifespan="off")

    def handle(event: Event, context: Any) -> Event:
        asyncio.set_event_loop(_LOOP)  # Mangum uses the current loop, which asyncio.run() clears.
        return mangum(event, context)

    return handle


def _environ(scope: Scope, body: bytes) -> dict[str, Any]:
    context = scope["aws.event"]["requestContext"]
    headers = {
        "HTTP_" + name.decode("latin-1").upper().replace("-", "_"): value.decode("latin-1")
        for name, value in scope["headers"]
        if name not in (b"content-length", b"transfer-encoding")
    }
    return headers | {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "CONTENT_LENGTH": str(len(body)),
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": "HTTP/1.1",
        # From the platform. A caller can put anything in X-Forwarded-For.
        "REMOTE_ADDR": context["http"]["sourceIp"],
        REQUEST_ID: context.get("requestId"),
        BUFFERED: True,
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": io.BytesIO(body),
        "wsgi.errors": sys.stderr,
    }
