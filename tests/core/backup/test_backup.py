import gzip
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from tallyboard.core.backup import restoring
from tallyboard.core.backup.archive import unpack
from tallyboard.core.store import schema
from tallyboard.core.store.store import Store, open_driver
from tests.support.boards import Agent
from tests.support.commands import tally
from tests.support.proxy import FaultyProxy
from tests.support.sqld import Sqld

AWKWARD = "line\r\nCOMMIT;\n'quote' \\n \\012 \u2028 🎉 :name @op -- ;"
LATER = """
CREATE TABLE later (
    number INTEGER PRIMARY KEY, other INTEGER REFERENCES later, text TEXT, score REAL,
    twice REAL AS (score * 2)
) STRICT;
CREATE VIRTUAL TABLE later_index USING fts5(text, content='later', tokenize='porter unicode61');
CREATE VIRTUAL TABLE later_own USING fts5(text);
CREATE VIEW later_view AS SELECT text FROM later;
CREATE TRIGGER later_added AFTER INSERT ON later BEGIN
    INSERT INTO later_index (rowid, text) VALUES (new.number, new.text);
    INSERT INTO later_own (rowid, text) VALUES (new.number + 10, new.text);
END;
INSERT INTO later VALUES (1, 2, 'running', 0.1), (2, 1, 'walks', 1e300);
"""


def everything(board):
    """The schema and every row, but for the insides of search indexes."""
    objects = board.sql("SELECT type, name FROM sqlite_master ORDER BY name")
    tables = board.sql("SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual')")
    names = [name for (name,) in tables if not name.endswith("_schema")]
    return objects, {name: sorted(board.sql(f"SELECT * FROM {name}"), key=repr) for name in names}


@pytest.fixture
def busy(file_board):
    fill(file_board)
    tally("export", "board.gz", "--db", file_board.database)
    return file_board


def fill(board):
    ada, later = board.member("ada"), board.member("later")
    board.operator.call("PATCH", "/v1/agents/ada", sponsor="later")
    first = ada.add(AWKWARD, body=AWKWARD * 1000, metadata={"a": AWKWARD}, project="app")
    ada.add(depends_on=[first])
    later.work(first, "\0" + AWKWARD)
    ada.do("claim", ada.add(), headers={"Idempotency-Key": "k"})
    board.visitor().get("/v1/inbox", text=AWKWARD)
    board.visitor().get("/v1/inbox", text="Deleted before the export")
    board.sql("DELETE FROM note WHERE number = 2")
    return ada


@pytest.mark.parametrize("target", ["file", "http", "pipeline"])
def test_board_moves_whole_between_any_two_databases(board, target, open_board, request, cleanup):
    ada = fill(board)
    code = schema.code_version()
    schema.migrate(board.store, [*schema.migrations(), schema.Migration(code + 1, "x", 1, LATER)])
    tally("export", "board.gz", "--db", board.database)
    assert Path("board.gz").stat().st_mode & 0o777 == 0o600
    assert b"Deleted before" not in gzip.decompress(Path("board.gz").read_bytes())
    database = "restored.db"
    if target != "file":
        request.getfixturevalue("needs_sqld")
        database = cleanup.enter_context(Sqld(Path("second").resolve())).url(target)
    tally("restore", "board.gz", "--db", database)

    restored = open_board(database)
    assert everything(restored) == everything(board)
    for index, word, row in ("later_index", "run", 1), ("later_own", "walks", 12):
        assert restored.sql(f"SELECT rowid FROM {index} WHERE {index} MATCH '{word}'") == [(row,)]
    ada = Agent(restored, ada.key)
    ada.do("accept", 1)
    assert ada.task(2)["ready"]
    assert ada.do("claim", ada.task(3)["id"], headers={"Idempotency-Key": "k"})["fence"] == 1


def test_export_of_a_board_in_use_is_consistent(board, ada, open_board):
    stop = threading.Event()

    def work():
        while not stop.is_set():
            ada.work(ada.add(body="x" * 20_000, review="auto"))

    (writer := threading.Thread(target=work)).start()
    counts = set()
    try:
        while len(counts) < 4:
            tally("export", "board.gz", "--db", board.database, "--force")
            with unpack(Path("board.gz")) as copy:
                [(count,)] = copy.execute("SELECT count(*) FROM journal")
            if count not in counts:
                counts.add(count)
                tally("restore", "board.gz", "--db", f"{count}.db")
                open_board(f"{count}.db")  # Whose invariants tie every table to the journal.
    finally:
        stop.set()
        writer.join()


def test_restore_refuses_a_database_that_holds_anything(busy, open_board):
    before = everything(busy)
    assert "not empty" in tally("restore", "board.gz", "--db", busy.database, code=1).err
    assert everything(busy) == before
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE theirs (value)")
    assert "not empty" in tally("restore", "board.gz", "--db", "other.db", code=1).err


def test_restore_takes_a_database_that_was_only_migrated(busy, server, open_board):
    target = open_board(server.url())
    tally("restore", "board.gz", "--db", server.url())
    assert everything(target) == everything(busy)


def changed_header(data, offset, value):
    plain = gzip.decompress(data)
    return gzip.compress(plain[:offset] + value.to_bytes(4) + plain[offset + 4 :])


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:2000] + bytes(16) + data[2016:], "damaged|cut short"),
        (lambda data: gzip.compress(gzip.decompress(data)[:-8192]), "damaged"),
        (lambda data: changed_header(data, 60, 2), "Upgrade"),
        (lambda data: changed_header(data, 68, 0), "not a Tallyboard export"),
        (gzip.decompress, "no export"),
        (lambda _: b"", "not a Tallyboard export"),
    ],
)
def test_damaged_export_is_refused_before_anything_is_written(busy, damage, complaint):
    Path("board.gz").write_bytes(damage(Path("board.gz").read_bytes()))
    said = tally("restore", "board.gz", "--db", "new.db", code=1).err
    assert any(each in said for each in complaint.split("|")), said
    assert not Path("new.db").exists()


def test_interrupted_restore_is_no_board_until_it_is_run_again(busy, server, open_board, cleanup):
    def interrupt():
        raise KeyboardInterrupt

    with closing(Store(open_driver(server.url()))) as store, pytest.raises(KeyboardInterrupt):
        restoring.restore(Path("board.gz"), store, interrupt)
    assert "half restored" in tally("status", "--db", server.url(), code=1).err
    busy.operator.add()
    tally("export", "other.gz", "--db", busy.database)
    assert "another export" in tally("restore", "other.gz", "--db", server.url(), code=1).err

    proxy = cleanup.enter_context(FaultyProxy(server.port))
    proxy.faults.extend(["pass", "lose_reply"] * 8)
    tally("restore", "board.gz", "--db", f"http://127.0.0.1:{proxy.port}")
    assert len(open_board(server.url()).operator.ids(status="all")) == 3


def test_export_overwrites_nothing_and_invents_no_board(busy, monkeypatch):
    assert "--force" in tally("export", "board.gz", "--db", busy.database, code=1).err
    assert "itself" in tally("export", busy.database, "--db", busy.database, "--force", code=1).err
    assert "no board" in tally("export", "new.gz", "--db", "mistyped.db", code=1).err
    assert not Path("mistyped.db").exists()
    monkeypatch.setenv("TALLY_URL", "https://board.invalid")
    assert "--db" in tally("export", "new.gz", code=1).err
