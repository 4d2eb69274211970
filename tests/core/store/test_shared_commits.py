"""Writes that wait together are committed together, and are still each all or none."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import pytest

from tallyboard.core.store.batch import Batch
from tallyboard.core.store.driver import NoAnswer, Statement, StatementFailed
from tallyboard.core.store.file import FileDriver
from tallyboard.core.store.store import Store, open_driver
from tests.support.commands import eventually


@pytest.fixture
def driver(database):
    with closing(open_driver(database)) as opened:
        write(opened, "CREATE TABLE t (value UNIQUE)")
        yield opened


def write(driver, *statements, timeout=30):
    return driver.execute([Statement(sql, {}) for sql in statements], True, timeout)[-1]


def stored(driver):
    [rows] = driver.execute([Statement("SELECT value FROM t ORDER BY value", {})], False, 30)
    return [value for [value] in rows]


def together(driver, *batches):
    """Queue the batches in order while no lane is free. Returns their outcomes, and the commits."""
    sharing, commits = driver._sharing, []
    commit = sharing._commit
    sharing._commit = lambda *args: commits.append(args) or commit(*args)
    sharing._free, sharing._patience = 0, None
    with ThreadPoolExecutor(len(batches)) as pool:
        outcomes = []
        for batch in batches:
            outcomes.append(pool.submit(write, driver, *batch))
            eventually(lambda: len(sharing._waiting) == len(outcomes))
        sharing._pass_on_a_lane()
    return outcomes, len(commits)


def test_refused_batch_is_undone_alone_and_the_rest_share_one_commit(driver):
    (first, refused, last), commits = together(
        driver,
        ["INSERT INTO t VALUES (1)"],
        ["INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (9)"],
        ["INSERT INTO t VALUES (3)", "SELECT sum(value) FROM t"],
    )
    assert commits == 1
    assert (first.result(), last.result()) == ([], [(4,)])
    with pytest.raises(StatementFailed, match="UNIQUE"):
        refused.result()
    assert stored(driver) == [1, 3]


def test_nobody_is_told_of_success_when_the_transaction_is_lost(driver):
    outcomes, _ = together(
        driver,
        ["INSERT INTO t VALUES (1)"],
        ["INSERT OR ROLLBACK INTO t VALUES (1)"],
        ["INSERT INTO t VALUES (3)"],
    )
    failure = NoAnswer if driver.loses_replies else StatementFailed
    assert [type(each.exception()) for each in outcomes] == [failure] * 3
    assert stored(driver) == []


def test_write_that_gave_up_waiting_is_not_committed_by_the_next(tmp_path):
    with closing(FileDriver(tmp_path / "board.db")) as driver:
        write(driver, "CREATE TABLE t (value)")
        driver._sharing._free = 0
        with pytest.raises(StatementFailed, match="locked"):
            write(driver, "INSERT INTO t VALUES (1)", timeout=0.01)
        driver._sharing._free = 1
        write(driver, "INSERT INTO t VALUES (2)")
        assert stored(driver) == [2]


@pytest.mark.parametrize(("holds", "kept"), [(True, [1, 2, 3]), (False, [1, 3])])
def test_statements_are_skipped_unless_their_condition_holds(driver, holds, kept):
    def send(*inside):
        batch = Batch()
        batch.run("INSERT INTO t VALUES (1)")
        with batch.only_if(f"EXISTS (SELECT 1 FROM t WHERE {holds})"):
            for statement in inside:
                batch.run(statement)
        batch.run("INSERT INTO t VALUES (3)")
        Store(driver).execute(batch)

    if holds:
        with pytest.raises(StatementFailed, match="UNIQUE"):
            send("INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)")
        assert stored(driver) == []
    send("INSERT INTO t VALUES (0)", "UPDATE t SET value = 2 WHERE value = 0")
    assert stored(driver) == kept


@pytest.mark.parametrize("is_given_the_lane", [False, True])
def test_writer_that_is_interrupted_leaves_the_lane_to_the_next(tmp_path, is_given_the_lane):
    def interrupt(*_):
        if is_given_the_lane:
            driver._sharing._pass_on_a_lane()
        raise KeyboardInterrupt

    with closing(FileDriver(tmp_path / "board.db")) as driver:
        write(driver, "CREATE TABLE t (value)")
        driver._sharing._free = 0
        with mock.patch("threading.Event.wait", interrupt), pytest.raises(KeyboardInterrupt):
            write(driver, "INSERT INTO t VALUES (1)")
        if not is_given_the_lane:
            driver._sharing._pass_on_a_lane()
        write(driver, "INSERT INTO t VALUES (2)", timeout=1)
        assert stored(driver) == [2]
