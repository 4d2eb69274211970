import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tallyboard.core.errors import TallyError
from tallyboard.tools.auditing.receipts import check_receipt
from tests.support.boards import ACCEPTANCE, refused
from tests.support.commands import tally


def receipt_of(agent, delivered):
    return agent.get(f"/v1/deliveries/{delivered['delivery_id']}/receipt")


@pytest.fixture
def receipt(file_board):
    ada, bob = file_board.member("ada"), file_board.member("bob")
    delivered = bob.work(task := ada.add())
    ada.do("reject", task, notes="Wrong.")
    return receipt_of(ada, delivered)


def test_receipt_is_checked_offline_and_says_what_it_proves(monkeypatch):
    tally("task", "add", "Say hello", "--acceptance", ACCEPTANCE)
    tally("task", "claim", 1)
    tally("task", "deliver", 1, "--content", "Hello", "--notes", "Not spell-checked")
    tally("task", "edit", 1, "--acceptance", "Something else entirely, later on.")
    tally("task", "accept", 1)
    got = tally("receipt", "get", 1)
    path, key = got.out.strip(), got.err.split()[-1]
    monkeypatch.setenv("TALLY_HOME", "nowhere")
    Path("hello").write_text("Hello")
    Path("keys.txt").write_text(f"\ufeff{key}\r\n")
    said = tally("receipt", "verify", path, "--key", "keys.txt", "--content", "hello").out
    for words in (
        ACCEPTANCE,
        "its own deliverer",
        "Only claimed:\n- Notes",
        "That the work is right",
    ):
        assert words in said
    assert not Path("nowhere").exists()
    assert (
        "not what was delivered"
        in tally("receipt", "verify", path, "--key", key, "--content", path, code=1).err
    )


def test_another_boards_key_is_refused(receipt, open_board, tmp_path):
    other = open_board(str(tmp_path / "other.db")).operator.get("/v1/ledger/checkpoint")
    with pytest.raises(TallyError, match="not signed with this key"):
        check_receipt(receipt, other["verifier_key"])


def test_verdict_on_another_delivery_cannot_be_put_in(file_board):
    operator = file_board.operator
    unjudged, accepted = operator.work(operator.add()), operator.work(operator.add(review="auto"))
    mine, other = receipt_of(operator, unjudged), receipt_of(operator, accepted)
    mine |= {"entries": [*mine["entries"], other["entries"][1]], "verdict": other["verdict"]}
    with pytest.raises(TallyError, match="not a verdict on this delivery"):
        check_receipt(mine, mine["verifier_key"])


@settings(max_examples=400, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_changed_receipt_is_refused_or_says_the_same(receipt, data):
    text, key = json.dumps(receipt), receipt["verifier_key"]
    at = data.draw(st.integers(0, len(text) - 1))
    put = data.draw(st.sampled_from(["", "A", "0", "9", '"', "\\ud800", "null", "[]"]))
    try:
        found = check_receipt(json.loads(text[:at] + put + text[at + 1 :]), key)
    except (TallyError, json.JSONDecodeError):
        return
    assert found == check_receipt(receipt, key)


def test_guests_receipt_discloses_only_its_public_task(board, ada, guest):
    secret = ada.work(hidden := ada.add("Hidden", review="auto"))
    task = ada.add("Once hidden", depends_on=[hidden], project="hidden")
    ada.edit(task, title="Public", visibility="public")
    guest.do("claim", task)
    delivered = guest.do("deliver", task, url="https://example.com/a", content_sha256="a" * 64)
    receipt = receipt_of(guest, delivered)
    assert "hidden" not in json.dumps(receipt).lower()
    assert hidden not in json.dumps(receipt)
    assert "never saw it" in check_receipt(receipt, receipt["verifier_key"]).claimed[0]
    with refused("NOT_FOUND"):
        receipt_of(guest, secret)
    ada.edit(hidden, visibility="public", title="Now shown")
    with refused("FORBIDDEN"):
        receipt_of(guest, secret)
