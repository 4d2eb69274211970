"""The MCP server on standard input and output, as one coding agent's session."""

import fcntl
import json
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

from tallyboard.api.mcp.context import ToolContext
from tallyboard.api.mcp.protocol import respond
from tallyboard.api.mcp.tool import Listing
from tallyboard.client.binding import connection_of, with_connection
from tallyboard.client.client import Client
from tallyboard.client.hosts import Host, Session, forget_dead_hosts
from tallyboard.client.keyring import make_private_folder
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.wire import MAX_READ_BYTES
from tallyboard.core.sessions import LEASE_SECONDS, session_name

HEARTBEAT_SECONDS = LEASE_SECONDS / 6
SESSION_IDS = {"claude": "CLAUDE_CODE_SESSION_ID", "codex": "CODEX_THREAD_ID"}
"""Where a host may say which session it runs. It lets an agent without hooks resume."""


class ServerSession(ExitStack):
    """The session that this server speaks for. It follows its host's from one to the next."""

    def __init__(self, user: Client, label: str, name: str | None) -> None:
        super().__init__()
        self._user = user
        connection = connection_of(user)
        home, self._key = connection.settings.home, connection.key
        forget_dead_hosts(home)
        self._host = host = Host.of_this_process(home)
        # A host that starts several servers runs several agents, and only one can be the noted one.
        self._follows = not name and self._is_first(host)
        self._is_settled = bool(name) or self._follows
        given = os.environ.get(SESSION_IDS.get(label, "")) or host.id
        seed = given if self._follows else f"{host.id} {os.getpid()}"
        self._session = Session.under(self._key, name or session_name(label, seed))
        if self._follows and not host.session():
            host.note(self._session)
            self.callback(host.forget, self._session)
        self.callback(self._leave)

    def client(self) -> Client:
        """For a tool. By its first, a server that this one replaces will have gone."""
        if not self._is_settled:
            self._follows, self._is_settled = self._is_first(self._host), True
        return self._current()

    def _current(self) -> Client:
        if self._follows and (noted := self._host.session()) and noted.is_under(self._key):
            self._session = noted
        return with_connection(self._user, connection_of(self._user).in_session(self._session.name))

    def _is_first(self, host: Host) -> bool:
        make_private_folder(host.path.parent)
        try:
            lock = self.enter_context(host.path.with_suffix(".lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _leave(self) -> None:
        with suppress(TallyError):
            self._current().depart()

    def keep_alive(self) -> None:
        stop = threading.Event()

        def beat() -> None:
            while not stop.wait(HEARTBEAT_SECONDS):
                with suppress(TallyError):
                    self._current().heartbeat(tell=False)

        threading.Thread(target=beat, daemon=True).start()
        self.callback(stop.set)


def serve(
    context: Callable[[], ToolContext], listing: Listing, source: BinaryIO, sink: BinaryIO
) -> None:
    """Answer each line of `source` until it ends."""
    while line := source.readline(MAX_READ_BYTES + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):  # What is left of a line that is too long.
            rest = source.readline(MAX_READ_BYTES)
        answer: Any = respond(line, context, listing).document if line.strip() else None
        if answer is not None:
            sink.write(json.dumps(answer, separators=(",", ":")).encode() + b"\n")
            sink.flush()
