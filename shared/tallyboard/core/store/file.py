"""The driver for a local SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tallyboard.core.store.driver import Rows, Statement, StatementFailed
from tallyboard.core.store.file_identity import beside, identity, with_its_own_log
from tallyboard.core.store.sharing import Outcome, Sharing
from tallyboard.core.store.vectors import nearest

BUSY_SECONDS = 1.0  # SQLite's own wait for another process; the store then retries with jitter.
GONE = "the database's file was deleted or replaced"
CANNOT_WRITE = ("disk I/O error", "disk is full", "unable to open database", "readonly database")


class FileDriver:
    loses_replies = False
    has_vectors = False

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._idle: list[tuple[sqlite3.Connection, int | None]] = []
        """Each with the inode of the file that it opened."""
        self._may_create = True
        # Threads queue there, because SQLite's busy handler sleeps instead of waking them.
        self._sharing = Sharing(self._commit)

    def execute(self, statements: Sequence[Statement], write: bool, timeout: float) -> list[Rows]:
        try:
            return self._sharing.write(statements, timeout) if write else self._read(statements)
        except sqlite3.Error as error:
            raise StatementFailed(str(error)) from None

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _read(self, statements: Sequence[Statement]) -> list[Rows]:
        try:
            with self._transaction("BEGIN") as connection:
                return _run(connection, statements)
        except sqlite3.Error as error:
            if not (self._path.is_file() and any(sign in str(error) for sign in CANNOT_WRITE)):
                raise
        self.close()
        with closing(open_without_writing(self._path)) as connection:
            connection.execute("BEGIN")
            return _run(connection, statements)

    def _commit(self, batches: list[Sequence[Statement]], _: float) -> list[Outcome]:
        run = _run if len(batches) == 1 else _run_apart
        with self._transaction("BEGIN IMMEDIATE") as connection:
            return [run(connection, statements) for statements in batches]

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        connection, inode = self._take()
        try:
            with connection:
                connection.execute(begin)
                yield connection
        finally:
            self._idle.append((connection, inode))
        if begin != "BEGIN" and identity(self._path) != inode:
            raise StatementFailed(GONE)

    def _take(self) -> tuple[sqlite3.Connection, int | None]:
        inode = identity(self._path)
        with suppress(IndexError):
            while (found := self._idle.pop())[1] != inode:
                with closing(found[0]), suppress(sqlite3.Error):
                    found[0].execute("PRAGMA wal_checkpoint")  # It may only have been moved.
            return found
        if inode is None and not self._may_create:
            raise StatementFailed(GONE)
        with with_its_own_log(self._path):
            connection = self._connect()
        self._may_create = False
        return connection, inode or identity(self._path)

    def _connect(self) -> sqlite3.Connection:
        connection = _open(self._path, "mode=rwc" if self._may_create else "mode=rw")
        try:
            for pragma in "journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON":
                connection.execute(f"PRAGMA {pragma}")
            connection.execute("PRAGMA secure_delete = ON")  # Or redacted text stays in free pages.
            connection.execute("PRAGMA schema_version")  # Which opens the log.
        except sqlite3.Error:
            connection.close()
            raise
        return connection


def _open(path: Path, options: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?{options}",
        timeout=BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=512,
        uri=True,
    )
    connection.execute("PRAGMA temp_store = MEMORY")
    connection.create_function("nearest", 5, nearest, deterministic=True)
    return connection


def open_without_writing(path: Path) -> sqlite3.Connection:
    """For a full or read-only disk, where even a reader's index of the log cannot be made."""
    log = beside(path, "-wal")
    has_a_log = log.exists() and log.stat().st_size
    return _open(path, "mode=ro&readonly_shm=1" if has_a_log else "immutable=1")


def _run(connection: sqlite3.Connection, statements: Sequence[Statement]) -> list[Rows]:
    results: list[Rows] = []
    while len(results) < len(statements):
        sql, args, skips = statements[len(results)]
        rows = connection.execute(sql, args).fetchall()
        results += [rows] * (1 if rows else 1 + skips)
    return results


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
