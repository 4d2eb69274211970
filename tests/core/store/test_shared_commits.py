"""On a file, writes that wait together are committed together, and are still each all or none."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tallyboard.core.store.driver import Statement, StatementFailed
from tallyboard.core.store.file import FileDriver
from tests.support.commands import eventually


@pytest.fixture
def driver(tmp_path):
    with closing(FileDriver(tmp_path / "board.db")) as opened:
        write(opened, "CREATE TABLE t (value UNIQUE)")
        yield opened


def write(driver, *statements, timeout=30):
    return driver.execute([Statement(sql, {}) for sql in statements], True, timeout)[-1]


def stored(driver):
    [rows] = driver.execute([Statement("SELECT value FROM t ORDER BY value", {})], False, 1)
    return [value for [value] in rows]


def together(driver, *batches):
    """Queue the batches in order behind the lock, then let them go."""
    with ThreadPoolExecutor(len(batches)) as pool, driver._write_lock:
        outcomes = []
        for batch in batches:
            outcomes.append(pool.submit(write, driver, *batch))
            eventually(lambda: len(driver._waiting) == len(outcomes))
    return outcomes


def test_refused_batch_is_undone_alone_and_the_rest_share_one_commit(driver):
    sent = []
    driver._idle[0].set_trace_callback(sent.append)
    first, refused, last = together(
        driver,
        ["INSERT INTO t VALUES (1)"],
        ["INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (1)"],
        ["INSERT INTO t VALUES (3)", "SELECT sum(value) FROM t"],
    )
    assert sent.count("COMMIT") == 1
    assert (first.result(), last.result()) == ([], [(4,)])
    with pytest.raises(StatementFailed, match="UNIQUE"):
        refused.result()
    assert stored(driver) == [1, 3]


def test_nobody_is_told_of_success_when_the_transaction_is_lost(driver):
    outcomes = together(
        driver,
        ["INSERT INTO t VALUES (1)"],
        ["INSERT OR ROLLBACK INTO t VALUES (1)"],
        ["INSERT INTO t VALUES (3)"],
    )
    assert [type(each.exception()) for each in outcomes] == [StatementFailed] * 3
    assert stored(driver) == []


def test_write_that_gave_up_waiting_is_not_committed_by_the_next(driver):
    with driver._write_lock, pytest.raises(StatementFailed, match="locked"):
        write(driver, "INSERT INTO t VALUES (1)", timeout=0.01)
    write(driver, "INSERT INTO t VALUES (2)")
    assert stored(driver) == [2]
