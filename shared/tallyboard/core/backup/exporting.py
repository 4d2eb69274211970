"""Taking a consistent copy of a board while it is in use."""

import logging
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from tallyboard.core.backup.archive import Contents, pack
from tallyboard.core.backup.paging import copy_by_pages
from tallyboard.core.errors import TallyError
from tallyboard.core.store import schema
from tallyboard.core.store.file import CANNOT_WRITE, open_without_writing
from tallyboard.core.store.locations import describe_database, endpoint, is_remote
from tallyboard.core.store.pipeline import http_client
from tallyboard.core.store.store import Store, open_driver

SILENCE_SECONDS = 60
DRAFT_PREFIX = ".tally-export-"

log = logging.getLogger(__name__)

# The dump declares a virtual table by writing to the schema, and may leave its quotes unescaped.
_VIRTUAL_TABLE = re.compile(r"INSERT INTO sqlite_schema\(.*?,0,'(CREATE VIRTUAL .*)'\);\s*", re.S)
_ESCAPED = re.compile(r"(?:[^']|'')*")


def require_board(location: str, token: str | None) -> None:
    if not is_remote(location) and not Path(location).expanduser().is_file():
        raise _no_board(location)
    with closing(Store(open_driver(location, token))) as store:
        if not schema.state(store)[0]:
            raise _no_board(location)


def export(location: str, token: str | None, destination: Path) -> Contents:
    require_board(location, token)
    with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=destination.parent) as folder:
        snapshot = Path(folder, "board.db")
        try:
            if is_remote(location):
                _copy_remote(location, token, snapshot)
            else:
                _copy_file(Path(location).expanduser(), snapshot)
            return pack(snapshot, destination)
        except (sqlite3.Error, ValueError) as problem:
            raise _failure(str(problem)) from None


def _copy_file(path: Path, snapshot: Path) -> None:
    try:
        _vacuum(sqlite3.connect(path, timeout=10), snapshot)
    except sqlite3.Error as error:
        if not any(sign in str(error) for sign in CANNOT_WRITE):
            raise
        snapshot.unlink(missing_ok=True)
        _vacuum(open_without_writing(path), snapshot)


def _vacuum(source: sqlite3.Connection, snapshot: Path) -> None:
    """Unlike the backup API, this leaves out free pages, with their deleted text."""
    with closing(source):
        source.execute("VACUUM INTO ?", [str(snapshot)])


def _copy_remote(location: str, token: str | None, snapshot: Path) -> None:
    try:
        _load(_download(*endpoint(location, token), snapshot.with_name("dump.sql")), snapshot)
    except (sqlite3.Error, ValueError) as problem:
        log.warning("The dump failed, so the board is read page by page: %s", problem)
        snapshot.unlink(missing_ok=True)
        with closing(Store(open_driver(location, token), SILENCE_SECONDS)) as store:
            copy_by_pages(store, snapshot)


def _download(url: str, token: str | None, path: Path) -> Iterator[bytes]:
    """The lines of the server's dump. It is saved first, so that the server is not kept waiting."""
    try:
        with (
            http_client(url, token) as http,
            http.stream("GET", f"{url}/dump", timeout=SILENCE_SECONDS) as response,
            path.open("wb") as file,
        ):
            if not response.is_success:
                raise ValueError(f"the database answered /dump with HTTP {response.status_code}")
            file.writelines(response.iter_bytes())
    except httpx.HTTPError as problem:
        raise ValueError(f"the connection failed ({type(problem).__name__})") from None
    with path.open("rb") as file:
        yield from file


def _load(dump: Iterable[bytes], snapshot: Path) -> None:
    with closing(sqlite3.connect(snapshot, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = OFF")
        database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # A dump has no business elsewhere.
        statement = last = ""
        for line in dump:
            statement += line.decode()
            if virtual := _VIRTUAL_TABLE.fullmatch(statement):
                is_escaped = _ESCAPED.fullmatch(virtual[1])
                statement = virtual[1].replace("''", "'") if is_escaped else virtual[1]
            elif not sqlite3.complete_statement(statement):
                continue
            # A new search index has rows of its own, which the dump's take the place of.
            database.execute(re.sub(r"\AINSERT ", "REPLACE ", statement))
            statement, last = "", statement
    if statement.strip() or last.strip() != "COMMIT;":
        raise ValueError("the database's dump ended early")


def _no_board(location: str) -> TallyError:
    return TallyError("NOT_FOUND", f"There is no board in {describe_database(location)}.")


def _failure(reason: str) -> TallyError:
    return TallyError("UNAVAILABLE", f"The export failed, and nothing was written: {reason}.")
