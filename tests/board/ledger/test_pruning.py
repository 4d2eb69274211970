import json
from pathlib import Path

from tests.support.boards import refused
from tests.support.commands import tally, tally_json

DAY = 86400


def finished(ada, bob, content):
    bob.work(task := ada.add(), content)
    ada.do("accept", task)
    return task


def contents(board):
    return sorted(bytes(x).decode() for [x] in board.sql("SELECT content FROM artifact"))


def test_only_what_nothing_newer_or_unfinished_uses_is_pruned(board, ada, bob):
    for content in "old", "delivered again":
        finished(ada, bob, content)
    ada.add(depends_on=[finished(ada, bob, "awaited")])
    bob.work(ada.add(), "in review")
    ada.say(attachments=[{"content": "in a post", "name": "a.txt"}])
    board.wait(31 * DAY)
    finished(ada, bob, "delivered again")
    before = contents(board)
    counted = board.operator.post("/v1/admin/prune", days=30, dry_run=True)
    assert (counted["artifacts"], counted["bytes"], contents(board)) == (1, 3, before)
    with refused("FORBIDDEN"):
        ada.post("/v1/admin/prune", days=30)
    assert board.operator.post("/v1/admin/prune", days=30) == counted
    assert contents(board) == [each for each in before if each != "old"]
    assert ada.task(1)["status"] == "accepted"


def test_ledger_and_receipts_verify_after_pruning():
    tally("task", "add", "Work", "--acceptance", "It says something that is true.", "--review=auto")
    tally("work", "--until-empty", "--cmd", "echo Thinking >&2; echo The result")
    assert "for good?" in tally("prune", "--days", 0, stdin=b"n\n", code=1).err
    assert "Deleted 1 artifact and 1 log piece" in tally("prune", "--days", 0, "--yes").out
    assert "Nothing" in tally("prune", "--days", 0).out
    assert "Thinking" not in tally("task", "logs", 1).out
    tally("task", "show", 1)
    tally("ledger", "verify", "--deep")
    tally("receipt", "get", 1, "--output", "receipt.json")
    receipt = json.loads(Path("receipt.json").read_text())
    tally("receipt", "verify", "receipt.json", "--key", receipt["verifier_key"])
    [delivery] = tally_json("task", "show", 1)["deliveries"]
    assert "task.delivered" in tally("ledger", "why", delivery["id"]).out
