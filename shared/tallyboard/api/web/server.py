"""`tally serve`: the app under gunicorn, with the sweep on a timer."""

import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.http import message
from gunicorn.http.errors import LimitRequestHeaders, LimitRequestLine, ParseException
from gunicorn.workers.gthread import ThreadWorker

from tallyboard.api.web.app import create_app
from tallyboard.api.web.responses import envelope
from tallyboard.board.catalog import operations
from tallyboard.board.upkeep.sweep import sweep_quietly
from tallyboard.core.config import is_loopback
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.board import Board
from tallyboard.core.settings import Settings
from tallyboard.core.store.schema import migrate

SWEEP_SECONDS = 30
THREADS = 256  # Started only as they are needed. A waiting request holds one.
MAX_REQUEST_LINE = 32_768  # A note of 700 emoji is 8,400 bytes in a URL: past gunicorn's ceiling.


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket and its URL. Binding it here makes a taken port an error at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as problem:
        reason = (problem.strerror or "").partition(" (while")[0]
        raise TallyError(
            "UNAVAILABLE", f"Cannot listen on {host} port {port}: {reason}. Try another --port."
        ) from None
    address, port = listener.getsockname()[:2]
    return listener, f"http://{f'[{address}]' if ':' in address else address}:{port}"


def serve(
    settings: Settings,
    host: str,
    port: int,
    processes: int,
    log_requests: bool,
    announce: Callable[[str], None],
) -> None:
    """Migrate, call `announce` with the URL, and serve until interrupted."""
    listener, url = listen(host, port)
    with closing(Board.open(settings)) as board:  # Closed again, as it cannot cross a fork.
        migrate(board.store)
    log = sys.stderr if log_requests else None

    def load() -> Flask:
        board = Board.open(settings)
        threading.Thread(target=_keep_sweeping, args=[board], name="sweep", daemon=True).start()
        return create_app(board, operations(), loopback=is_loopback(url), log=log)

    announce(url)
    run_gunicorn(load, listener, processes)


def _keep_sweeping(board: Board) -> None:
    while True:
        sweep_quietly(board)
        time.sleep(SWEEP_SECONDS)


class Worker(ThreadWorker):  # type: ignore[misc]
    """Answers what gunicorn cannot parse with the error envelope, and logs none of its text."""

    def handle_error(self, req: Any, client: socket.socket, addr: Any, exc: Exception) -> None:
        if isinstance(exc, LimitRequestLine):
            error = TallyError(
                "TOO_LONG", f"The URL is over {MAX_REQUEST_LINE:,} bytes. Send less."
            )
        elif isinstance(exc, LimitRequestHeaders):
            error = TallyError("TOO_LONG", "The headers are too many or too long. Send less.")
        elif isinstance(exc, ParseException):
            error = TallyError("INVALID_BODY", "This is not valid HTTP. Percent-encode the URL.")
        else:
            self.log.error("A request failed in the server: %s", type(exc).__name__)
            error = TallyError("INTERNAL", "The server failed unexpectedly. Repeat the request.")
        body = envelope(error, "")
        head = f"HTTP/1.1 {error.status} {error.code}\r\nContent-Type: application/json\r\n"
        with suppress(OSError):
            client.sendall(
                f"{head}Content-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode()
            )


def run_gunicorn(load: Callable[[], Any], listener: socket.socket, processes: int = 1) -> None:
    """Serve the WSGI app that `load` makes in each process. This ends by exiting."""
    message.MAX_REQUEST_LINE = MAX_REQUEST_LINE
    options = {
        "bind": f"fd://{listener.detach()}",
        "worker_class": Worker,
        "workers": processes,
        "threads": THREADS,
        "keepalive": 65,
        "graceful_timeout": 5,
        "limit_request_line": MAX_REQUEST_LINE,
        "forwarded_allow_ips": "",
        "control_socket_disable": True,
        "loglevel": "warning",
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return load()

    Server().run()
