"""A board's file is replaced, locked, or on a disk that cannot be written."""

import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tallyboard import Client
from tallyboard.core.errors import TallyError
from tests.support.commands import TALLY, serving, tally, tally_json
from tests.support.machine import need_bubblewrap

SOURCE = Path(__file__).parents[3] / "shared"


def titles(*flags):
    listed = tally_json("task", "list", "--status", "draft", *flags)
    return sorted(task["title"] for task in listed)


@pytest.mark.parametrize("how", ["deleted and restored", "moved over"])
def test_no_write_is_acknowledged_to_a_file_that_is_gone(how, tmp_path):
    file = tmp_path / "home" / "board.db"
    with serving("--quiet") as server, Client(server.url, operator=True) as operator:
        operator.post_task(title="Exported", draft=True)
        tally("export", "board.gz")
        operator.post_task(title="After the export", draft=True)
        if how == "moved over":
            tally("restore", "board.gz", "--db", "other.db")
            Path("other.db").replace(file)
        else:
            file.unlink()
            tally("restore", "board.gz")
        for number in range(3):
            operator.post_task(title=f"New {number}", draft=True)
        server.kill()
    assert titles() == ["Exported", "New 0", "New 1", "New 2"]
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_write_to_a_deleted_file_is_refused_and_makes_no_empty_board(tmp_path):
    with Client() as client:
        (file := tmp_path / "home" / "board.db").unlink()
        with pytest.raises(TallyError, match="deleted or replaced"):
            client.post_task(title="Lost", draft=True)
    assert not file.exists()


def test_copy_of_the_whole_folder_keeps_what_is_only_in_the_log(tmp_path):
    with Client() as client:
        client.post_task(title="In the log", draft=True)
        shutil.copytree(tmp_path / "home", "copy")
    assert titles("--home", "copy") == ["In the log"]


def test_list_answers_while_another_process_holds_the_lock_and_the_sweep_is_due(tmp_path):
    tally("task", "add", "Kept", "--draft")
    shutil.rmtree(tmp_path / "home" / "swept")
    with closing(sqlite3.connect(tmp_path / "home" / "board.db")) as other:
        other.executescript("DELETE FROM job_run; BEGIN IMMEDIATE")
        assert titles() == ["Kept"]


@pytest.mark.parametrize("disk", ["read-only", "full"])
def test_board_is_listed_and_exported_from_a_disk_that_cannot_be_written(disk, tmp_path):
    need_bubblewrap()
    tally("task", "add", "Kept", "--draft")
    home, run = tmp_path / "home", shlex.join(TALLY)
    shutil.rmtree(home / "swept")
    shutil.copytree(home, "saved")
    mount, first = ["--ro-bind", home, home], ""
    if disk == "full":
        mount = ["--size", "4000000", "--tmpfs", home]
        first = "cp -a saved/. home; cat /dev/zero > home/filler; "
    script = f"{first}{run} task list --status draft && {run} export board.gz"
    command = ["bwrap", "--dev-bind", "/", "/", *mount, "sh", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Kept" in done.stdout) == (0, True), done.stderr
    tally("restore", "board.gz", "--db", "new.db")
    assert titles("--db", "new.db") == ["Kept"]


def test_no_sql_uses_the_json_arrow_which_sqlite_3_37_lacks():
    files = [*SOURCE.rglob("*.py"), *SOURCE.rglob("*.sql")]
    assert len(files) > 100
    assert [file.name for file in files if "->>" in file.read_text()] == []


def test_server_that_is_stopped_leaves_everything_in_the_one_file(tmp_path):
    with serving("--quiet") as server, Client(server.url, operator=True) as operator:
        operator.post_task(title="Kept", draft=True)
    shutil.copy(tmp_path / "home" / "board.db", "copy.db")
    assert titles("--db", "copy.db") == ["Kept"]


def test_program_that_never_closes_its_client_sweeps_as_it_ends(tmp_path):
    program = "from tallyboard import Client; Client().post_task(title='Work', draft=True)"
    subprocess.run([sys.executable, "-c", program], check=True)
    with closing(sqlite3.connect(tmp_path / "home" / "board.db")) as database:
        assert database.execute("SELECT count(*) FROM job_run").fetchone()[0]
