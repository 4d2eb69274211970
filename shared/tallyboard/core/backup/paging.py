"""Copying a remote board with ordinary reads, where its `/dump` does not work.

No transaction can span the reads. So a copy counts only if the journal and the checkpoint stood
still meanwhile. The tables that only grow keep what an earlier try has copied.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any

from tallyboard.core.backup.archive import Table, quoted, tables_of
from tallyboard.core.store.batch import Batch
from tallyboard.core.store.driver import Rows
from tallyboard.core.store.store import Store

TRIES, PAUSE_SECONDS = 8, 0.5
PAGE_ROWS, PAGE_BYTES = 2000, 2 << 20
ONLY_GROW = ("journal", "seal", "artifact", "post")
"""Until something is redacted or pruned, which the journal says under the subject `ledger`."""
_MOMENT = """SELECT (SELECT max(seq) FROM journal WHERE subject = 'ledger'),
    (SELECT max(version) FROM migration), (SELECT max(seq) FROM journal),
    (SELECT count(*) FROM sqlite_master), (SELECT max(seq) FROM seal)"""
_OBJECTS = """SELECT type, name, sql FROM sqlite_master
    WHERE sql NOT NULL AND tbl_name NOT GLOB 'sqlite_*' AND tbl_name NOT GLOB 'libsql_*'
    ORDER BY sql NOT LIKE 'CREATE VIRTUAL%', type != 'table', rowid"""


def _select(store: Store, sql: str, **args: Any) -> Rows:
    batch = Batch()
    batch.bind(**args)
    batch.select(sql)
    return store.execute(batch)


def copy_by_pages(store: Store, snapshot: Path) -> None:
    earlier = None
    for _ in range(TRIES):
        [moment] = _select(store, _MOMENT)
        if moment[:2] != earlier:
            snapshot.unlink(missing_ok=True)
        objects, earlier = _select(store, _OBJECTS), moment[:2]
        with closing(sqlite3.connect(snapshot)) as copy, copy:
            copy.execute("PRAGMA secure_delete = ON")
            _create(copy, [each for each in objects if each[0] != "trigger"])
            tables = sorted(tables_of(copy), key=lambda table: table.name not in ONLY_GROW)
            if copy.execute(
                "SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'"
            ).fetchone():
                tables.append(Table("sqlite_sequence", ["name", "seq"]))
            for table in (each for each in tables if each.columns):
                _copy(store, copy, table)
            if _select(store, _MOMENT) == [moment]:
                _create(copy, objects)
                for name in (quoted(each.name) for each in tables if not each.columns):
                    copy.execute(f"INSERT INTO {name} ({name}) VALUES ('rebuild')")
                return
        time.sleep(PAUSE_SECONDS)
    raise ValueError(
        "the database gives no dump, and the board kept changing while it was read. "
        "Run `tally pause`, and export again"
    )


def _create(copy: sqlite3.Connection, objects: Rows) -> None:
    for _, name, sql in objects:  # A search index makes its own tables.
        if not copy.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchone():
            copy.execute(sql)


def _copy(store: Store, copy: sqlite3.Connection, table: Table) -> None:
    name = quoted(table.name)
    keyed = copy.execute(
        """SELECT i.name FROM pragma_table_list l, pragma_table_info(l.name) i
        WHERE l.name = ? AND l.wr AND i.pk ORDER BY i.pk""",
        [table.name],
    )
    key = [quoted(column) for [column] in keyed] or ["rowid"]
    start: tuple[Any, ...] = ()
    if table.name not in ONLY_GROW:
        copy.execute(f"DELETE FROM {name}")
    elif last := copy.execute(f"SELECT max(rowid) FROM {name}").fetchone()[0]:
        start = (last,)
    columns = [
        *key,
        *(x for x in map(quoted, table.columns) if x.strip('"') != "rowid" and x not in key),
    ]
    insert = f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    for rows in _pages(store, name, columns, key, start):
        copy.executemany(insert, rows)


def _pages(
    store: Store, table: str, columns: list[str], key: list[str], start: tuple[Any, ...]
) -> Iterator[Rows]:
    """An answer can hold only so many bytes, so the rows are measured first."""
    size = " + ".join(f"coalesce(length({each}), 0) + 40" for each in columns)
    while True:
        args = {f"k{place}": value for place, value in enumerate(start)}
        beyond = f"WHERE ({', '.join(key)}) > (:{', :'.join(args)})" * bool(start)
        rest = f"FROM {table} {beyond} ORDER BY {', '.join(key)} LIMIT"
        sizes = [x for [x] in _select(store, f"SELECT {size} {rest} {PAGE_ROWS}", **args)]
        count = sum(total <= PAGE_BYTES for total in accumulate(sizes)) or 1
        if not (
            sizes
            and (rows := _select(store, f"SELECT {', '.join(columns)} {rest} {count}", **args))
        ):
            return
        yield rows
        if count == len(sizes) < PAGE_ROWS:
            return
        start = rows[-1][: len(key)]
