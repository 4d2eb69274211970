"""Loading an export into an empty database, in steps that can be taken up again.

A board is too big for one batch. The table `restoring` counts the steps that are done, and the
table `migration` comes last, so that nothing takes a half-restored database for a board.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tallyboard.core.backup.archive import Contents, Table, contents_of, quoted, tables_of, unpack
from tallyboard.core.errors import TallyError
from tallyboard.core.store import schema
from tallyboard.core.store.batch import Batch
from tallyboard.core.store.driver import Statement, StatementFailed
from tallyboard.core.store.guards import Guard
from tallyboard.core.store.store import Store

VALUES_PER_STATEMENT = 200
STATEMENTS_PER_STEP = 50
BYTES_PER_STEP = 2**20

Step = list[Statement]


class AlreadyDone(Exception):
    """By an attempt whose reply was lost, or by another process with the same export."""


def _not_empty(*_: object) -> TallyError:
    message = "The database is not empty, and nothing was restored. Set TALLY_DB to a new one."
    return TallyError("CONFLICT", message)


IS_NEXT = Guard("(SELECT steps FROM restoring) = :step", lambda *_: AlreadyDone())
HAS_NO_HISTORY = Guard("NOT EXISTS (SELECT 1 FROM journal)", _not_empty)
NOT_BEGUN = Guard(schema.NOT_BEING_RESTORED.condition, lambda *_: AlreadyDone())


def restore(export: Path, store: Store, progress: Callable[[], None] = lambda: None) -> Contents:
    with unpack(export) as source, export.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        done = _begin(store, source, digest)
        for number, step in islice(enumerate(_steps(source)), done, None):
            batch = _without_foreign_keys()
            batch.bind(step=number)
            batch.require(IS_NEXT)
            for sql, args, _ in step:
                batch.run(sql, **args)
            batch.run("UPDATE restoring SET steps = steps + 1")
            with suppress(AlreadyDone):
                _execute(store, batch)
            progress()
        ending = Batch()
        ending.run("DROP TABLE IF EXISTS restoring")
        store.execute(ending)
        schema.migrate(store)
        return contents_of(source)


def _begin(store: Store, source: sqlite3.Connection, digest: str) -> int:
    """Take the database for this export, and return how many steps are done."""
    objects = _select(
        store,
        """SELECT type, name FROM sqlite_master
        WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'libsql_*'
        ORDER BY sql NOT LIKE 'CREATE VIRTUAL%'""",
    )
    if ("table", "restoring") not in objects:
        batch = _without_foreign_keys()
        batch.require(NOT_BEGUN)
        if objects:  # A board that was migrated and never used is empty too.
            exported = source.execute("SELECT type, name FROM sqlite_master").fetchall()
            if ("table", "journal") not in objects or not set(objects) <= set(exported):
                raise _not_empty()
            batch.require(HAS_NO_HISTORY)
            for kind, name in objects:
                batch.run(f"DROP {kind} IF EXISTS {quoted(name)}")
        batch.run("CREATE TABLE restoring (export TEXT, steps INTEGER)")
        batch.run("INSERT INTO restoring VALUES (:digest, 0)", digest=digest)
        with suppress(AlreadyDone):
            _execute(store, batch)
    [(begun_with, done)] = _select(store, "SELECT export, steps FROM restoring")
    if begun_with != digest:
        message = "The database is half restored from another export. Set TALLY_DB to a new one."
        raise TallyError("CONFLICT", message)
    return int(done)


def _steps(source: sqlite3.Connection) -> Iterator[Step]:
    tables = tables_of(source)
    names = {table.name for table in tables}
    objects = source.execute("SELECT type, tbl_name, sql FROM sqlite_master WHERE sql NOT NULL")
    first: Step = []
    last: Step = []
    for kind, table, sql in objects.fetchall():
        if table in names or kind in ("view", "trigger"):
            # Triggers come after the rows, which hold their effects already.
            (last if kind == "trigger" or table == "migration" else first).append(
                Statement(sql, {})
            )
    yield first
    for table in tables:
        if table.columns and table.name != "migration":
            yield from _in_steps(_inserts(source, table))
    for name in (quoted(table.name) for table in tables if not table.columns):
        yield [Statement(f"INSERT INTO {name} ({name}) VALUES ('rebuild')", {})]
    if source.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").fetchone():
        yield [Statement("DELETE FROM sqlite_sequence", {})]
        yield from _in_steps(_inserts(source, Table("sqlite_sequence", ["name", "seq"])))
    [migration] = [table for table in tables if table.name == "migration"]
    yield last + [statement for statement, _ in _inserts(source, migration)]


def _inserts(source: sqlite3.Connection, table: Table) -> Iterator[tuple[Statement, int]]:
    """Statements that copy the table, each with its size."""
    name, columns, width = (
        quoted(table.name),
        ", ".join(map(quoted, table.columns)),
        len(table.columns),
    )
    rows = source.execute(f"SELECT {columns} FROM {name}")
    while True:
        values: list[Any] = []
        size = 0
        while (
            len(values) < VALUES_PER_STATEMENT
            and size < BYTES_PER_STEP
            and (row := rows.fetchone())
        ):
            values += row
            size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if not values:
            return
        args = {f"v{number}": value for number, value in enumerate(values)}
        slots = [f":{name}" for name in args]
        tuples = (f"({','.join(slots[at : at + width])})" for at in range(0, len(slots), width))
        yield Statement(f"INSERT INTO {name} ({columns}) VALUES {','.join(tuples)}", args), size


def _in_steps(inserts: Iterator[tuple[Statement, int]]) -> Iterator[Step]:
    for first in inserts:
        step, total = [], 0
        for statement, size in chain([first], inserts):
            step.append(statement)
            total += size
            if total >= BYTES_PER_STEP or len(step) == STATEMENTS_PER_STEP:
                break
        yield step


def _without_foreign_keys() -> Batch:
    """A row can refer to a later one. The pragma works only between transactions."""
    batch = Batch()
    for statement in "COMMIT", "PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE":
        batch.run(statement)
    return batch


def _execute(store: Store, batch: Batch) -> None:
    try:
        store.execute(batch)
    except StatementFailed as failure:
        raise TallyError(
            "CONFLICT", f"The database refused part of the export: {failure}"
        ) from None


def _select(store: Store, query: str) -> list[tuple[Any, ...]]:
    batch = Batch()
    batch.select(query)
    return store.execute(batch)
