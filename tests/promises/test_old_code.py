"""A release's real code works with today's server, and on today's database."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest

from tallyboard.core.store import schema
from tallyboard.core.store.store import Store, open_driver
from tests.promises.installing import Installed
from tests.promises.record import OPEN, RELEASES, VARIABLES, fill_with_every_feature
from tests.support.boards import ACCEPTANCE
from tests.support.commands import new_repository, serving, tally_json
from tests.support.machine import forget_settings

HERE = Path(__file__).parent
slow = pytest.mark.slow


@pytest.fixture(scope="module", params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def old(release, tmp_path_factory):
    return Installed((release / "commit").read_text().strip(), tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A database that today's code has migrated, and run every operation on."""
    home = tmp_path_factory.mktemp("filled")
    with mock.patch.dict(os.environ):
        forget_settings()
        os.environ.update(VARIABLES, TALLY_HOME=str(home), TALLY_DB=str(home / "board.db"))
        fill_with_every_feature()
    return home / "board.db"


@pytest.fixture
def file(filled, tmp_path, monkeypatch):
    path = str(tmp_path / "board.db")
    for name, value in (VARIABLES | OPEN | {"TALLY_DB": path}).items():
        monkeypatch.setenv(name, value)
    with closing(sqlite3.connect(filled)) as source, closing(sqlite3.connect(path)) as copy:
        source.backup(copy)
    return path


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def call_every_operation(old, release, url, file):
    called = old.python(HERE / "every_call.py", url, file).stdout.split()
    promised = {x["operation id"] for x in recorded(release, "contract").values() if "tags" in x}
    assert set(called) == {name.removesuffix("_stream") for name in promised}


def work_a_task(old):
    """From its posting to a verified receipt, by the release's commands and worker."""
    label = ("--label", "old")
    task = old.tally_json("task", "add", "Greet", "--acceptance", ACCEPTANCE, *label)["id"]
    old.tally("work", "--cmd", "echo Hello", "--max-tasks", 1, *label)
    old.tally("task", "accept", task)
    shown = old.tally_json("task", "show", task)
    [delivery] = shown["deliveries"]
    assert shown["task"]["status"] == "accepted"
    assert old.tally("artifact", "get", delivery["content_sha256"]).stdout.strip() == "Hello"
    key = old.tally("receipt", "get", delivery["id"], "--output", "receipt.json").stderr.split()[-1]
    assert ACCEPTANCE in old.tally("receipt", "verify", "receipt.json", "--key", key).stdout


def assert_refuses_the_file(old):
    assert "upgrade Tallyboard" in old.tally("task", "list", code=1).stderr


@slow
def test_release_runs_its_own_code_and_cannot_see_todays(old, release):
    script = "import sys, tallyboard as t; print(t.__version__, t.__file__, *sys.path, sep='\\n')"
    version, file, *paths = old.python("-c", script).stdout.splitlines()
    assert version == release.name
    assert Path(file).is_relative_to(old.source)
    assert {x for x in paths if Path(x, "tallyboard").is_dir()} == {str(old.source / "shared")}


@slow
def test_recorded_contract_is_what_the_releases_code_gives(old, release):
    assert json.loads(old.python(HERE / "contract.py").stdout) == recorded(release, "contract")


@slow
def test_old_client_calls_every_operation_on_todays_server(old, release, file):
    with serving() as server:
        call_every_operation(old, release, server.url, file)


@slow
def test_old_commands_and_worker_use_todays_server(old, file, monkeypatch):
    with serving() as server:
        monkeypatch.delenv("TALLY_DB")  # So that a command that ignored the URL would find nothing.
        monkeypatch.setenv("TALLY_URL", server.url)
        monkeypatch.setenv("TALLY_KEY", old.tally_json("register", "old", "--operator")["api_key"])
        work_a_task(old)
        assert old.tally_json("ledger", "verify", "--operator")["ok"]
        assert tally_json("task", "list", "--label", "old", "--status", "accepted")


@slow
def test_old_code_works_on_todays_file_unless_a_migration_shuts_it_out(old, release, file):
    known = len(recorded(release, "surface")["migrations"])
    if max(each.oldest_code for each in schema.migrations()) > known:
        assert_refuses_the_file(old)
        return
    work_a_task(old)
    with old.serving() as url:
        call_every_operation(old, release, url, file)
    assert tally_json("ledger", "verify", "--deep", "--operator")["ok"]


@slow
def test_old_code_refuses_a_file_that_needs_newer(old, file):
    version = schema.code_version() + 1
    later = schema.Migration(version, "later", version, "CREATE TABLE later (a);\n")
    with closing(Store(open_driver(file))) as store:
        schema.migrate(store, [*schema.migrations(), later])
    assert_refuses_the_file(old)


@pytest.mark.parametrize(
    ("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)]
)
def test_missing_commit_is_skipped_except_in_ci(release, tmp_path, monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    commit = (release / "commit").read_text().strip()
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="unshallow") as raised:
        Installed(commit, tmp_path / "release", new_repository(tmp_path / "clone"))
    assert raised.type is outcome
