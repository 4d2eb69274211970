"""A WSGI app on aiohttp's server. A thread is taken only once a request has arrived whole."""

import asyncio
import io
import logging
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes
from wsgiref.types import WSGIApplication

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError, LineTooLong
from aiohttp.web_urldispatcher import _default_expect_handler

from tallyboard.api.web.connections import Connections, most_connections
from tallyboard.api.web.pauses import CAN_PAUSE, PAUSED, Pause
from tallyboard.api.web.responses import envelope
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.wire import MAX_READ_BYTES

THREADS = 128  # Started only as they are needed.
MAX_REQUEST_LINE = 32_768  # A note of 700 emoji is 8,400 bytes in a URL.
MAX_HEADERS = 100
ENDING_SECONDS = 5
LINGER_SECONDS = 0.1

T = TypeVar("T")
log = logging.getLogger(__name__)


class Answered(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes | Iterator[bytes]


class Handler(web.RequestHandler):
    connections: Connections
    is_being_answered = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.connections.opened(self)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.connections.closed(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self.connections.hold(self, len(data))

    def eof_received(self) -> bool:  # type: ignore[override]
        """It may only have ended its request. It gets an answer, unless that is to wait."""
        asyncio.get_running_loop().call_later(LINGER_SECONDS, self._close_once_answered)
        return True

    def _close_once_answered(self) -> None:
        if self.transport and self.is_being_answered:
            self.eof_received()
        elif self.transport:
            self.transport.close()

    def abort(self) -> None:
        if self.transport:
            self.transport.abort()

    def handle_error(
        self, request: Any, status: int = 500, exc: BaseException | None = None, message: Any = None
    ) -> web.StreamResponse:
        """It answers with the error envelope, and logs none of the request's text."""
        if isinstance(exc, LineTooLong):
            said = f"The URL or a header is too long. A URL can have {MAX_REQUEST_LINE:,} bytes."
            error = TallyError("TOO_LONG", said)
        elif isinstance(exc, HttpProcessingError | web.RequestPayloadError):
            error = TallyError("INVALID_BODY", "This is not valid HTTP. Percent-encode the URL.")
        elif isinstance(exc, ConnectionError):
            raise exc
        else:
            log.error("A request failed in the server: %s", type(exc).__name__)
            error = TallyError("INTERNAL", "The server failed unexpectedly. Repeat the request.")
        response = web.json_response(text=envelope(error, ""), status=error.status)
        response.force_close()
        return response

    def log_exception(self, *_: Any, **__: Any) -> None:
        """Its message can quote the request."""


class Gateway:
    def __init__(self, app: WSGIApplication, listener: socket.socket) -> None:
        self._app, self._listener = app, listener
        self.host, self.port = listener.getsockname()[:2]
        self._connections = Connections(most_connections())
        self._pool = ThreadPoolExecutor(THREADS, "request")
        self._stop, self._ended = threading.Event(), threading.Event()
        self._pauses: set[asyncio.Event] = set()

    def serve_forever(self, tick: float = 0.2, goes_on: Callable[[], bool] = lambda: True) -> None:
        try:
            asyncio.run(self._serve(tick, goes_on))
        finally:
            self._pool.shutdown(wait=False, cancel_futures=True)
            self._ended.set()

    def shutdown(self) -> None:
        self._stop.set()
        self._ended.wait()

    async def _serve(self, tick: float, goes_on: Callable[[], bool]) -> None:
        loop = asyncio.get_running_loop()
        server = web.Server(self._handle, handler_cancellation=True)
        limits: dict[str, Any] = {"max_line_size": MAX_REQUEST_LINE, "max_headers": MAX_HEADERS}
        limits |= {"access_log": None, "auto_decompress": False}

        def connect() -> Handler:
            handler = Handler(server, loop=loop, **limits)
            handler.connections = self._connections
            return handler

        listening = await loop.create_server(connect, sock=self._listener, backlog=socket.SOMAXCONN)
        while goes_on() and not self._stop.is_set():
            self._connections.drop_the_late()
            await asyncio.sleep(tick)
        self._stop.set()
        listening.close()
        for pause in self._pauses:
            pause.set()
        self._connections.drop_the_late(0)
        await server.shutdown(ENDING_SECONDS)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        connection: Any = request.protocol
        environ, context = self._environ(request, await _read_body(request)), Context()

        async def in_a_thread(function: Callable[..., T], *args: Any) -> T:
            self._connections.work_for(connection)
            connection.is_being_answered = True
            try:
                return await asyncio.wrap_future(self._pool.submit(context.run, function, *args))
            finally:
                connection.is_being_answered = False

        try:
            status, headers, body = await in_a_thread(self._call, environ)
            while (pause := environ.pop(PAUSED, None)) is not None:
                await self._sit_out(pause)
                environ[CAN_PAUSE] = not self._stop.is_set()
                status, headers, body = await in_a_thread(self._call, environ)
        finally:
            if connection.transport:
                self._connections.wait_for(connection)
        if isinstance(body, bytes):
            self._connections.hold(connection, len(body))
            return web.Response(status=status, headers=headers, body=body)
        await (response := web.StreamResponse(status=status, headers=headers)).prepare(request)
        while (
            not self._stop.is_set() and (chunk := await in_a_thread(next, body, None)) is not None
        ):
            if isinstance(chunk, Pause):
                await self._sit_out(chunk)
            else:
                self._connections.wait_for(connection)
                await response.write(chunk)
        self._connections.wait_for(connection)
        return response

    async def _sit_out(self, pause: Pause) -> None:
        """A client that hangs up cancels this, which frees its place."""
        loop, over = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # The server has ended.
                loop.call_soon_threadsafe(over.set)

        self._pauses.add(over)
        try:
            with pause.waiting(wake), suppress(TimeoutError):
                async with asyncio.timeout(pause.seconds):
                    await over.wait()
        finally:
            self._pauses.discard(over)

    def _call(self, environ: dict[str, Any]) -> Answered:
        started: list[Any] = []

        def start(status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
            started[:] = int(status[:3]), headers

        chunks = self._app(environ, start)
        if started and any(x[1].startswith("text/event-stream") for x in started[1]):
            return Answered(started[0], started[1], iter(chunks))
        try:
            body = b"".join(chunks)
        finally:
            getattr(chunks, "close", tuple)()
        return Answered(started[0], started[1], body)

    def _environ(self, request: web.BaseRequest, body: bytes) -> dict[str, Any]:
        environ: dict[str, Any] = {}
        for raw_name, raw_value in request.raw_headers:
            if b"_" not in raw_name:  # It could pass for a header that a proxy has set.
                name = "HTTP_" + raw_name.decode("latin-1").upper().replace("-", "_")
                value = raw_value.decode("latin-1")
                environ[name] = f"{environ[name]},{value}" if name in environ else value
        environ.pop("HTTP_TRANSFER_ENCODING", None)
        target = request.raw_path if request.raw_path[:1] == "/" else request.rel_url.raw_path_qs
        path, _, query = target.encode(errors="surrogateescape").partition(b"?")
        return environ | {
            "REQUEST_METHOD": request.method,
            "SCRIPT_NAME": "",
            "PATH_INFO": unquote_to_bytes(path).decode("latin-1"),
            "QUERY_STRING": query.decode("latin-1"),
            "CONTENT_TYPE": environ.pop("HTTP_CONTENT_TYPE", ""),
            "CONTENT_LENGTH": str(max(len(body), request.content_length or 0)),
            "SERVER_NAME": self.host,
            "SERVER_PORT": str(self.port),
            "SERVER_PROTOCOL": "HTTP/1.1",
            "REMOTE_ADDR": request.remote,
            CAN_PAUSE: True,
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": "http",
            "wsgi.input": io.BytesIO(body),
            "wsgi.errors": sys.stderr,
        }


async def _read_body(request: web.BaseRequest) -> bytes:
    """No more of it than the app needs, to refuse one that is too long."""
    if not request.body_exists or (request.content_length or 0) > MAX_READ_BYTES:
        return b""
    if request.headers.get("Expect", "").lower() == "100-continue":
        # aiohttp leaves this to a router, which this server does not have.
        await _default_expect_handler(request)  # type: ignore[arg-type]
    body = bytearray()
    while len(body) <= MAX_READ_BYTES and (chunk := await request.content.readany()):
        body += chunk
    return bytes(body)
