"""The programs of a fleet are members of their own, which their user sponsors."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from tallyboard.client.binding import connection_of, with_connection
from tallyboard.client.client import Client
from tallyboard.client.hosts import Session
from tallyboard.client.session import SessionTransport
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.identity import Role, role_of
from tallyboard.core.sessions import LEASE_SECONDS, session_name


def machine_name(job: str, seed: str) -> str:
    host = socket.gethostname()
    return session_name(f"{job}-{host.partition('.')[0]}", f"{host} {seed}")


@contextmanager
def as_program(
    user: Client, job: str, seed: str, apart: bool = False, is_kept_alive: bool = False
) -> Iterator[tuple[Client, Session | None]]:
    """A client for the job here. A guest stays itself, as does a session unless `apart`.

    `is_kept_alive` says that another process sends the same member's heartbeats.
    """
    connection = connection_of(user)
    if apart and isinstance(connection.transport, SessionTransport):
        connection = replace(connection, transport=connection.transport.sponsor)
    if role_of(connection.key) is Role.GUEST or isinstance(connection.transport, SessionTransport):
        yield user, None
        return
    session = Session.under(connection.key, machine_name(job, f"{connection.key} {seed}"))
    client, ended = with_connection(user, connection.in_session(session.name)), threading.Event()

    def stay() -> None:
        while not ended.wait(LEASE_SECONDS / 3):
            with suppress(TallyError):
                client.heartbeat(tell=False)

    client.heartbeat(tell=False)
    if not is_kept_alive:
        threading.Thread(target=stay, daemon=True).start()
    try:
        yield client, session
    finally:
        ended.set()
