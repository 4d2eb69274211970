"""The export format: a SQLite database, marked and versioned in its header, under gzip."""

import gzip
import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tallyboard.core.errors import TallyError
from tallyboard.core.store import schema

APPLICATION_ID = int.from_bytes(b"Taly")
FORMAT_VERSION = 1


class Contents(NamedTuple):
    schema_version: int
    tables: int
    rows: int


class Table(NamedTuple):
    name: str
    columns: list[str]
    """What to copy. It is empty for a search index that is rebuilt from other tables."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def tables_of(database: sqlite3.Connection) -> list[Table]:
    """Every table but SQLite's and the server's own, and those that a search index keeps."""
    listed = database.execute("""
        SELECT m.name, l.type FROM sqlite_master m JOIN pragma_table_list l USING (name)
        WHERE m.type = 'table' AND m.name NOT GLOB 'sqlite_*' AND m.name NOT GLOB 'libsql_*'
        ORDER BY m.rowid
    """).fetchall()
    tables = []
    for name, kind in listed:
        columns = [
            row[0] for row in database.execute("SELECT name FROM pragma_table_info(?)", [name])
        ]
        if kind == "table":
            tables.append(Table(name, columns))
        elif kind == "virtual":
            has_own_text = (f"{name}_content", "shadow") in listed
            tables.append(Table(name, ["rowid", *columns] if has_own_text else []))
    return tables


def contents_of(database: sqlite3.Connection) -> Contents:
    tables = [table for table in tables_of(database) if table.columns]
    counts = (database.execute(f"SELECT count(*) FROM {quoted(t.name)}").fetchone() for t in tables)
    rows = sum(count for (count,) in counts)
    return Contents(database.execute(schema.STATE).fetchone()[0], len(tables), rows)


def pack(snapshot: Path, destination: Path) -> Contents:
    """Write the export whole or not at all. `snapshot` must be in a folder beside it."""
    with closing(sqlite3.connect(snapshot)) as database:
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        contents = contents_of(database)
    draft = snapshot.with_suffix(".gz")
    draft.touch(0o600)
    with snapshot.open("rb") as plain, draft.open("wb") as file:
        with gzip.GzipFile("", "wb", 6, file) as packed:
            shutil.copyfileobj(plain, packed)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(destination)
    return contents


@contextmanager
def unpack(export: Path) -> Iterator[sqlite3.Connection]:
    """The export's database, once it has passed every check."""
    with TemporaryDirectory(prefix="tally-restore-") as folder:
        snapshot = Path(folder, "board.db")
        try:
            with gzip.open(export) as packed, snapshot.open("wb") as plain:
                plain.write(header := packed.read(100))
                _check_header(export, header)
                shutil.copyfileobj(packed, plain)
        except EOFError:
            raise _refusal(export, "is cut short") from None
        except (gzip.BadGzipFile, zlib.error) as problem:
            raise _refusal(export, f"is damaged, or is no export ({problem})") from None
        with closing(sqlite3.connect(snapshot)) as database:
            _check_database(export, database)
            yield database


def _check_header(export: Path, header: bytes) -> None:
    if (
        not header.startswith(b"SQLite format 3\0")
        or int.from_bytes(header[68:72]) != APPLICATION_ID
    ):
        raise _refusal(export, "is not a Tallyboard export")
    if (version := int.from_bytes(header[60:64])) > FORMAT_VERSION:
        raise _refusal(export, f"has export format {version}. Upgrade Tallyboard to read it")


def _check_database(export: Path, database: sqlite3.Connection) -> None:
    try:
        [problem] = database.execute("PRAGMA quick_check(1)").fetchone()
        version, oldest_code = database.execute(schema.STATE).fetchone()
    except sqlite3.Error as error:
        raise _refusal(export, f"is damaged ({error})") from None
    if problem != "ok":
        raise _refusal(export, f"is damaged ({problem})")
    if oldest_code > schema.code_version():
        raise _refusal(export, f"has schema {version}. Upgrade Tallyboard to read it")


def _refusal(export: Path, reason: str) -> TallyError:
    return TallyError("INVALID_BODY", f"{export} {reason}.")
