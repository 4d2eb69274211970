import gzip
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from tallyboard.board.upkeep.backups import back_up_if_due
from tallyboard.core.backup import exporting, paging
from tallyboard.core.store import schema
from tallyboard.core.store.store import Store, open_driver
from tests.core.backup.test_backup import everything, fill
from tests.support.commands import eventually, serving, tally


@pytest.fixture
def remote(server, open_board, monkeypatch):
    """A board whose dump breaks off."""
    download = exporting._download
    monkeypatch.setattr(exporting, "_download", lambda *args: list(download(*args))[:-5])
    monkeypatch.setattr(paging, "PAGE_ROWS", 3)
    monkeypatch.setattr(paging, "PAUSE_SECONDS", 0)
    return open_board(server.url("pipeline"))


def writing_meanwhile(monkeypatch, agent, times):
    copy, left = paging._copy, [None] * times

    def copy_and_write(store, snapshot, table):
        copy(store, snapshot, table)
        if table.name == "task" and left:
            left.pop()
            agent.work(agent.add(), str(len(left)))

    monkeypatch.setattr(paging, "_copy", copy_and_write)


def test_export_without_a_dump_is_one_whole_moment(remote, open_board, monkeypatch):
    writing_meanwhile(monkeypatch, fill(remote), 1)
    tally("export", "board.gz", "--db", remote.database)
    tally("restore", "board.gz", "--db", "new.db")
    assert everything(open_board("new.db")) == everything(remote)
    assert len(remote.journal("task.delivered")) == 2


def test_export_of_a_board_that_never_stands_still_says_what_to_do(remote, monkeypatch):
    monkeypatch.setattr(paging, "TRIES", 2)
    writing_meanwhile(monkeypatch, remote.member("ada"), 2)
    assert "tally pause" in tally("export", "board.gz", "--db", remote.database, code=1).err
    assert not Path("board.gz").exists()


def test_server_backs_up_as_it_starts():
    tally("task", "add", "Kept", "--draft")
    with serving("--quiet", "--backups", "backups"):
        [backup] = eventually(lambda: list(Path("backups").glob("board-*.gz")))
    tally("restore", backup, "--db", "new.db")
    assert "Kept" in tally("task", "show", 1, "--db", "new.db").out


def test_backups_rotate_and_a_failure_is_a_need(open_board, tmp_path):
    folder = tmp_path / "backups"
    board = open_board(str(tmp_path / "board.db"), backups=folder, backups_kept=2)
    folder.touch()
    assert back_up_if_due(board.board)
    [need] = board.operator.get("/v1/needs")["items"]
    assert "The backup failed" in need["reason"]
    folder.unlink()
    folder.mkdir()
    for name in "board-20200101-000000.gz", "board-20200102-000000.gz", "board-mine.gz":
        (folder / name).touch()
        os.utime(folder / name, (0, time.time() - 25 * 3600))
    back_up_if_due(board.board)
    older, new, mine = kept = sorted(folder.glob("*.gz"))
    assert (older.name, mine.name) == ("board-20200102-000000.gz", "board-mine.gz")
    assert board.operator.get("/v1/needs")["items"] == []
    made = new.stat().st_ino
    back_up_if_due(board.board)
    assert (sorted(folder.glob("*.gz")), new.stat().st_ino) == (kept, made)


def test_upgrade_backs_up_a_file_as_it_was():
    with closing(Store(open_driver("old.db"), 10)) as store:
        schema.migrate(store, schema.migrations()[:8])
    tally("migrate", "--db", "old.db")
    Path("was.db").write_bytes(gzip.decompress(Path("old.db.schema-8.gz").read_bytes()))
    with closing(sqlite3.connect("was.db")) as was:
        assert was.execute("SELECT max(version) FROM migration").fetchone() == (8,)
    tally("restore", "old.db.schema-8.gz", "--db", "new.db")
