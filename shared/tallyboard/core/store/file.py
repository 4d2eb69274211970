"""The driver for a local SQLite file."""

import sqlite3
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from tallyboard.core.store.driver import Rows, Statement, StatementFailed
from tallyboard.core.store.vectors import nearest

BUSY_SECONDS = 1.0  # SQLite's own wait for another process; the store then retries with jitter.


class FileDriver:
    loses_replies = False
    has_vectors = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: list[sqlite3.Connection] = []
        # Threads queue here, because SQLite's busy handler sleeps instead of waking them.
        self._write_lock = threading.Lock()
        self._waiting: deque[tuple[Sequence[Statement], Future[list[Rows]]]] = deque()

    def execute(self, statements: Sequence[Statement], write: bool, timeout: float) -> list[Rows]:
        try:
            if write:
                return self._write(statements, timeout)
            with self._transaction("BEGIN") as connection:
                return _run(connection, statements)
        except sqlite3.Error as error:
            raise StatementFailed(str(error)) from None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _write(self, statements: Sequence[Statement], timeout: float) -> list[Rows]:
        """Whoever has the lock commits for all who wait, so that they share one flush to disk."""
        outcome: Future[list[Rows]] = Future()
        self._waiting.append((statements, outcome))
        if self._write_lock.acquire(timeout=timeout):
            try:
                if not outcome.done():
                    self._commit_waiting()
            finally:
                self._write_lock.release()
        elif outcome.cancel():
            raise StatementFailed("database is locked")
        return outcome.result()

    def _commit_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        writes = [each for each in taken if each[1].set_running_or_notify_cancel()]
        run = _run if len(writes) == 1 else _run_apart
        try:
            with self._transaction("BEGIN IMMEDIATE") as connection:
                results: list[list[Rows] | BaseException]
                results = [run(connection, statements) for statements, _ in writes]
        except BaseException as error:
            results = [error] * len(writes)
        # Even a refusal waits for the commit, since it can rest on a write before it.
        for (_, outcome), result in zip(writes, results, strict=True):
            if isinstance(result, BaseException):
                outcome.set_exception(result)
            else:
                outcome.set_result(result)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            with connection:
                connection.execute(begin)
                yield connection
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


def _run(connection: sqlite3.Connection, statements: Sequence[Statement]) -> list[Rows]:
    return [connection.execute(sql, args).fetchall() for sql, args in statements]


def _run_apart(
    connection: sqlite3.Connection, statements: Sequence[Statement]
) -> list[Rows] | Exception:
    """A failure undoes only this batch, unless it ends the transaction, as a full disk does."""
    connection.execute("SAVEPOINT batch")
    try:
        result: list[Rows] | Exception = _run(connection, statements)
    except Exception as error:
        if not connection.in_transaction:
            raise
        connection.execute("ROLLBACK TO batch")
        result = error
    connection.execute("RELEASE batch")
    return result
