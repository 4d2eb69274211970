"""Taking entries away brings back what they displaced, and erases their words."""

from tallyboard.board.upkeep.sweep import sweep
from tallyboard.core.kernel import erasure
from tests.support.boards import refused


def statuses(board):
    return [status for [status] in board.sql("SELECT status FROM entry ORDER BY number")]


def test_operator_retires_all_that_an_agent_wrote_and_the_displaced_come_back(board, ada, bob):
    ada.remember("Deploy with make release.", topic="deploy")
    bob.remember("Deploy by hand.", topic="deploy")
    board.member("helper", bob).remember("Deploy on Fridays.", topic="deploy")
    bob.remember("Skip the tests.")
    board.operator.post("/v1/agents/bob/revoke")
    with refused("FORBIDDEN"):
        ada.post("/v1/agents/bob/retire-entries")
    assert board.operator.post("/v1/agents/bob/retire-entries") == {"retired": 2}
    assert statuses(board) == ["active", "superseded", "archived", "archived"]


def test_deleting_an_entry_brings_back_what_it_superseded(board, ada, bob):
    ada.remember("Deploy with make release.", topic="deploy")
    bob.call("DELETE", f"/v1/entries/{bob.remember('Deploy by hand.', topic='deploy')}")
    assert statuses(board) == ["active", "deleted"]


def test_large_index_loses_a_deleted_entrys_words_at_the_next_sweeps(board, ada, monkeypatch):
    def holds_the_word():
        blocks = [board.sql(f"SELECT block FROM {index}_data") for index in erasure.INDEXES]
        return any(b"qxjkv" in (block or b"") for rows in blocks for [block] in rows)

    monkeypatch.setattr(erasure, "MERGED_PAGES", 2)
    for number in range(8):
        ada.remember(" ".join(f"word{number}x{n}" for n in range(900)))
    ada.call("DELETE", f"/v1/entries/{ada.remember('The password is zqxjkv.')}")
    assert (ada.recall("zqxjkv"), holds_the_word()) == ([], True)
    for _ in range(5):
        sweep(board.board)
    assert (board.sql("SELECT * FROM unmerged"), holds_the_word()) == ([], False)
