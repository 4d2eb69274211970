import hashlib
import json
import os
import shutil
import subprocess
from base64 import b64decode
from pathlib import Path

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from tallyboard.board.ledger import merkle
from tallyboard.board.ledger.leaves import make_leaf
from tests.board.ledger.vectors import hashes_of
from tests.support.boards import refused
from tests.support.machine import lacking
from tests.support.plans import step

GO_PATH = Path("/usr/share/gocode")


def root_by_definition(leaves):
    if len(leaves) < 2:
        return hashlib.sha256(b"".join(b"\0" + leaf for leaf in leaves)).digest()
    split = max(2**power for power in range(20) if 2**power < len(leaves))
    halves = root_by_definition(leaves[:split]) + root_by_definition(leaves[split:])
    return hashlib.sha256(b"\1" + halves).digest()


def test_each_leaf_of_each_small_tree_is_proven_and_no_other_is():
    for size in range(1, 34):
        leaves = [bytes([number]) for number in range(size)]
        [root] = hashes_of(leaves, [(0, size)])
        assert root == root_by_definition(leaves)
        for index in range(size):
            proof = hashes_of(leaves, merkle.inclusion_spans(index, size))
            assert merkle.includes(root, size, index, leaves[index], proof)
            assert not merkle.includes(root, size, index + 1, leaves[index], proof)


@given(st.none() | st.text(), st.text(), st.none() | st.integers(1, 2**53 - 1))
def test_leaf_is_in_canonical_form(actor, subject, parent):
    leaf = make_leaf(1, 2, actor, "kind", subject, parent, "ab", "cd")
    assert rfc8785.dumps(json.loads(leaf)).decode() == leaf


def test_go_accepts_a_boards_checkpoint_and_proofs(file_board, tmp_path):
    if not (shutil.which("go") and (GO_PATH / "src/golang.org/x/mod").exists()):
        lacking("Install golang-golang-x-mod-dev.")
    ada, earlier = file_board.member("ada"), []
    for number in range(12):
        ada.work(ada.add(f"Task {number} \u2028🙂"))
        earlier.append(ada.get("/v1/ledger/checkpoint"))
    given = {
        "key": ada.request("GET", "/ledger-keys.txt").text.strip(),
        "note": earlier[-1]["note"],
        "inclusions": [
            {"index": x["seq"] - 1, "leaf": x["leaf"], **ada.get(f"/v1/ledger/{x['seq']}/proof")}
            for x in ada.get("/v1/ledger")["items"]
        ],
        "consistencies": [
            ada.get("/v1/ledger/consistency", old=x["size"]) | {"note": x["note"]} for x in earlier
        ],
    }
    variables = os.environ | {"GO111MODULE": "off", "GOPATH": str(GO_PATH), "CGO_ENABLED": "0"}
    source = Path(__file__).with_name("verifier") / "main.go"
    subprocess.run(["go", "build", "-o", tmp_path / "check", source], env=variables, check=True)

    def check():
        return subprocess.run(
            tmp_path / "check", input=json.dumps(given).encode(), capture_output=True
        )

    assert check().stdout == b"37 12\n"
    given["inclusions"][5]["leaf"] = given["inclusions"][6]["leaf"]
    assert check().returncode == 1


def test_entries_are_sealed_before_they_are_served_and_form_a_chain(board, ada):
    ada.add("A \u2028 line and a 🙂")
    first, second = ada.get("/v1/ledger")["items"]
    leaf = json.loads(b64decode(second["leaf"]))
    assert leaf["prev"] == merkle.leaf_hash(b64decode(first["leaf"])).hex()
    assert second["body"]["title"] == "A \u2028 line and a 🙂"
    exact = ada.get("/v1/ledger/2", exact=True)
    salted = bytes.fromhex(exact["salt"]) + exact["body_text"].encode()
    assert leaf["body"] == hashlib.sha256(salted).hexdigest()
    with refused("NOT_FOUND", "ends at 2"):
        ada.get("/v1/ledger/3/proof")
    with refused("INVALID_BODY", "past the ledger's end"):
        ada.get("/v1/ledger/consistency", old=3)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE seal SET hashes = lower(hex(randomblob(96))) WHERE seq = 4",
        "UPDATE seal SET leaf = leaf || ' ' WHERE seq = 6",
        "DELETE FROM seal WHERE seq = 6",
        "UPDATE checkpoint SET note = replace(note, char(10) || '6', char(10) || '5')",
        "UPDATE checkpoint SET size = 0, note = NULL",
    ],
)
def test_sealer_does_not_extend_a_tree_that_differs_from_its_checkpoint(file_board, damage):
    for _ in range(6):
        file_board.operator.add()
    file_board.operator.get("/v1/ledger/checkpoint")
    file_board.sql(damage)
    for _ in range(2):  # With nothing to seal, and then with something.
        with refused("CONFLICT", "cannot be trusted"):
            file_board.operator.get("/v1/ledger/checkpoint")
        file_board.operator.add()
    assert file_board.sql("SELECT count(*) FROM seal WHERE seq > 6") == [(0,)]


def test_causes_lead_from_a_verdict_back_to_the_request(board, ada, bob):
    ada.post("/v1/runs", request="Ship it")
    bob.next()
    bob.post("/v1/plans/1/expand", tasks=[step("a", review="required")])
    bob.work(2)
    ada.do("accept", 2)
    causes = ada.get(f"/v1/ledger/{board.journal()[-1].seq}/causes")["items"]
    work = ["task.created", "task.claimed", "task.delivered"]
    assert [each["kind"] for each in causes] == ["plan.created", *work, *work, "task.accepted"]


def test_new_secret_needs_the_operators_word_and_the_old_key_stays_published(
    file_board, open_board
):
    file_board.operator.add()
    old = file_board.operator.get("/v1/ledger/checkpoint")["verifier_key"]
    operator = open_board(
        file_board.database, secret="another secret, of more than 32 letters"
    ).operator
    with refused("CONFLICT", "rotate-key"):
        operator.get("/v1/ledger/checkpoint")
    new, kept = operator.post("/v1/ledger/key")["keys"]
    assert (kept, operator.get("/v1/ledger/checkpoint")["verifier_key"]) == (old, new)
    assert operator.get("/v1/ledger/2")["kind"] == "ledger.key_changed"
    assert operator.request("GET", "/ledger-keys.txt").text == f"{new}\n{old}\n"
    file_board.sql(
        "UPDATE journal SET body = json_insert(body, '$.keys[#]', 'forged') WHERE seq = 2"
    )
    assert "forged" not in operator.request("GET", "/ledger-keys.txt").text
