import sqlite3
import threading
from contextlib import closing

import pytest

from tallyboard.core.errors import TallyError
from tallyboard.core.store.batch import Batch
from tallyboard.core.store.driver import StatementFailed
from tallyboard.core.store.guards import Guard, refuse
from tallyboard.core.store.locations import describe_database
from tallyboard.core.store.store import Store, open_driver


def execute(store, *steps, **args):
    batch = Batch()
    batch.bind(**args)
    for step in steps:
        if isinstance(step, Guard):
            batch.require(step)
        else:
            (batch.select if step.startswith("SELECT") else batch.run)(step)
    return store.execute(batch)


@pytest.fixture
def store(database):
    with closing(Store(open_driver(database))) as opened:
        execute(opened, "CREATE TABLE item (value UNIQUE)")
        yield opened


def test_every_kind_of_value_survives_the_trip(store):
    values = [None, 0, -(2**63), 2**63 - 1, 1.5, "", "é🎉 ':x @y --", b"", b"\0\xff", b"abcd"]
    args = {f"v{number}": value for number, value in enumerate(values)}
    select = "SELECT " + ", ".join(f":{name}" for name in args)
    assert execute(store, select, unused="is left out", **args) == [tuple(values)]


def test_false_guard_undoes_what_came_before_and_stops_what_follows(store):
    full = Guard("false", refuse("CONFLICT", "{detail}, {name}"), "'it''s ' || 'é!\"'")
    with pytest.raises(TallyError) as caught:
        execute(store, "INSERT INTO item VALUES (1)", full, "INSERT INTO item VALUES (2)", name="a")
    assert (caught.value.code, caught.value.message) == ("CONFLICT", "it's é!\", a")
    assert execute(store, "SELECT * FROM item") == []


def test_first_false_guard_speaks_and_null_is_false(store):
    guards = [Guard(sql, refuse("CONFLICT", sql)) for sql in ("true", "NULL", "false")]
    with pytest.raises(TallyError, match="NULL"):
        execute(store, *guards, "SELECT 1")


def test_failed_statement_rolls_the_batch_back(store):
    with pytest.raises(StatementFailed, match="UNIQUE"):
        execute(store, *(f"INSERT INTO item VALUES ({value})" for value in (1, 1, 2)))
    assert execute(store, "SELECT * FROM item") == []


def test_batches_that_read_before_writing_lose_no_update_across_threads(store):
    execute(store, "INSERT INTO item VALUES (0)")
    exists = Guard("EXISTS (SELECT 1 FROM item)", refuse("CONFLICT", ""))

    def count():
        for _ in range(10):
            execute(store, exists, "UPDATE item SET value = value + 1")

    threads = [threading.Thread(target=count) for _ in range(16)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert execute(store, "SELECT * FROM item") == [(160,)]


def test_locked_file_is_waited_for_and_then_reported(tmp_path):
    path = tmp_path / "locked.db"
    with closing(Store(open_driver(str(path)), deadline_seconds=1.5)) as store:
        execute(store, "CREATE TABLE item (value)")
        with closing(sqlite3.connect(path, check_same_thread=False)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(TallyError, match="stayed locked"):
                execute(store, "INSERT INTO item VALUES (1)")
            assert execute(store, "SELECT * FROM item") == []
            (timer := threading.Timer(0.1, other.rollback)).start()
            execute(store, "INSERT INTO item VALUES (2)")
            timer.join()
        assert execute(store, "SELECT * FROM item") == [(2,)]


def test_file_that_is_no_database_is_named_as_such_and_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("Dear diary" * 100)
    with closing(Store(open_driver(str(path)))) as store, pytest.raises(TallyError, match="not a"):
        execute(store, "CREATE TABLE item (value)")
    assert path.read_text() == "Dear diary" * 100


def test_database_is_described_without_its_credentials():
    assert describe_database("libsql://u:p@db.test/?authToken=t&tls=0") == "libsql://db.test/?tls=0"
    with pytest.raises(TallyError, match="TALLY_DB must be"):
        open_driver("postgres://db.test")
