"""The driver for a local SQLite file."""

import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path

from tallyboard.store.driver import Rows, Statement, StatementFailed
from tallyboard.store.vectors import nearest

BUSY_SECONDS = 1.0  # SQLite's own wait for another process; the store then retries with jitter.


class FileDriver:
    loses_replies = False
    has_vectors = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: list[sqlite3.Connection] = []
        # Threads queue here, because SQLite's busy handler sleeps instead of waking them.
        self._write_lock = threading.Lock()

    def execute(self, statements: Sequence[Statement], write: bool, timeout: float) -> list[Rows]:
        if write and not self._write_lock.acquire(timeout=timeout):
            raise StatementFailed("database is locked")
        try:
            return self._transact(statements, "BEGIN IMMEDIATE" if write else "BEGIN")
        except sqlite3.Error as error:
            raise StatementFailed(str(error)) from None
        finally:
            if write:
                self._write_lock.release()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _transact(self, statements: Sequence[Statement], begin: str) -> list[Rows]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            with connection:
                connection.execute(begin)
                return [connection.execute(sql, args).fetchall() for sql, args in statements]
        finally:
            self._idle.append(connection)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=512,
        )
        try:
            for pragma in "journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON":
                connection.execute(f"PRAGMA {pragma}")
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.execute("PRAGMA secure_delete = ON")  # Or redacted text stays in free pages.
            connection.create_function("nearest", 5, nearest, deterministic=True)
        except sqlite3.Error:
            connection.close()
            raise
        return connection
