"""Bounding the connections that are not being answered: idle, half-sent, or not reading."""

import resource
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

MAX_CONNECTIONS = 8000
SPARE_FILES = 200
MAX_HELD_BYTES = 256 << 20
PATIENCE_SECONDS = 65


class Connection(Protocol):
    def abort(self) -> None: ...


def most_connections() -> int:
    """It first raises this process's limit on open files, as far as it may."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_CONNECTIONS + SPARE_FILES
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return min(max(soft - SPARE_FILES, soft // 2), MAX_CONNECTIONS)


@dataclass
class Connections:
    """When there is no room, the one that has kept us waiting longest goes, not the new one."""

    most: int
    _open: int = 0
    _awaited: dict[Connection, float] = field(default_factory=dict)
    """Since when we have waited for each client, longest first."""
    _held: dict[Connection, int] = field(default_factory=dict)
    _held_bytes: int = 0

    def opened(self, connection: Connection) -> None:
        self._open += 1
        self.wait_for(connection)
        if self._open > self.most:
            self._drop(next(iter(self._awaited)))

    def closed(self, connection: Connection) -> None:
        self._open -= 1
        self.work_for(connection)

    def wait_for(self, connection: Connection) -> None:
        """To send a request, or to read an answer."""
        self.work_for(connection)
        self._awaited[connection] = time.monotonic()

    def work_for(self, connection: Connection) -> None:
        self._awaited.pop(connection, None)
        self._held_bytes -= self._held.pop(connection, 0)

    def hold(self, connection: Connection, size: int) -> None:
        """Bytes that stay in memory until that client does its part."""
        if connection in self._awaited:
            self._held[connection] = self._held.get(connection, 0) + size
            self._held_bytes += size
        while self._held_bytes > MAX_HELD_BYTES:
            self._drop(next(iter(self._held)))

    def drop_the_late(self, patience: float | None = None) -> None:
        late = time.monotonic() - (PATIENCE_SECONDS if patience is None else patience)
        while self._awaited and self._awaited[first := next(iter(self._awaited))] < late:
            self._drop(first)

    def _drop(self, connection: Connection) -> None:
        self.work_for(connection)
        connection.abort()
