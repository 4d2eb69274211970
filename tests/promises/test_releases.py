"""What an earlier release offered is still offered, and what it stored still opens."""

import json

import pytest

from tallyboard import Client
from tests.promises.comparison import breaks
from tests.promises.contract import contract
from tests.promises.record import RELEASES, VARIABLES, holdings, surface
from tests.support.commands import tally, tally_json


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def test_no_name_is_gone_and_no_migration_has_changed(release):
    now, then = surface(), recorded(release, "surface")
    assert then.keys() - now.keys() == set()
    assert [(what, name) for what in then for name in then[what] if name not in now[what]] == []


def test_what_was_taken_is_still_taken_and_what_is_given_can_still_be_read(release):
    assert breaks(recorded(release, "contract"), contract()) == []


def test_board_opens_whole_and_goes_on(release, database, monkeypatch):
    for name, value in (VARIABLES | {"TALLY_DB": database}).items():
        monkeypatch.setenv(name, value)
    tally("restore", release / "board.gz")
    then = recorded(release, "holdings")
    with Client(operator=True) as client:
        assert holdings(client) | {"key": then["key"]} == then
        client.post_task(title="After the upgrade", draft=True)
    assert tally_json("ledger", "verify", "--deep", "--key", then["key"], "--operator")["ok"]


def test_receipt_still_verifies(release):
    key = recorded(release, "holdings")["key"]
    assert (
        "The tests pass" in tally("receipt", "verify", release / "receipt.json", "--key", key).out
    )
