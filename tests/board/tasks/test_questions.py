import pytest

from tests.support.boards import refused
from tests.support.fleet import join, needs


def test_question_parks_the_task_at_no_cost_until_it_is_answered(ada, bob):
    task = ada.add(max_attempts=1)
    bob.do("claim", task)
    bob.do("ask", task, question="Drop the column?", options=["Yes", "No"], fence=1)
    found = ada.task(task)
    assert (found["status"], found["attempts"], found["waiting_for"]) == ("open", 0, ["answer"])
    assert bob.next() is None
    assert needs(ada, "kind", "task", "reason", "options") == [
        ("question", 1, "Drop the column?", ["Yes", "No"])
    ]
    assert ada.events("type", scope="addressed") == [("question.asked",)]

    ada.do("answer", task, text="No")
    assert (bob.next(), needs(ada)) == (task, [])
    bundle = bob.get(f"/v1/tasks/{task}/bundle")
    assert bundle["task"]["reason"] == "answered"
    assert bundle["answers"][0]["text"] == "Answer: No\nThe question was: Drop the column?"
    with refused("CONFLICT", "waits for no answer"):
        ada.do("answer", task, text="Yes")


def test_only_the_holder_asks_and_only_one_question_waits(ada, bob):
    task = ada.add()
    bob.do("claim", task)
    for agent, fields in (ada, {}), (bob, {"fence": 2}):
        with refused("NO_LEASE"):
            agent.do("ask", task, question="Which?", **fields)
    bob.do("ask", task, question="Which?")
    with refused("CONFLICT", "waits for an answer already"):
        bob.do("ask", task, question="And?")


@pytest.mark.parametrize("worker_is_a_session", [False, True])
def test_agent_under_a_worker_renews_and_asks_and_the_worker_is_told_to_stop(
    board, ada, bob, worker_is_a_session
):
    task, coder = ada.add(max_attempts=1), join(ada)
    worker = join(ada, "worker") if worker_is_a_session else ada
    worker.next(supervised=True, ttl_seconds=30)
    assert coder.do("renew", task, ttl_seconds=1800)["expires_at"] == board.now + 30
    with refused("NO_LEASE"):
        join(bob, "stranger").do("ask", task, question="Which?")
    coder.do("ask", task, question="Which?")
    with refused("FORBIDDEN", "only a person"):
        coder.do("answer", task, text="This one")
    ada.do("answer", task, text="That one")
    assert (worker.do("renew", task)["stop"], bob.next()) == ("question", None)
    with refused("CONFLICT", "asked a question"):
        worker.do("deliver", task, content="Half")
    assert worker.do("release", task, failed=True)["status"] == "open"
    assert (ada.task(task)["attempts"], bob.next()) == (0, task)


def test_question_of_a_closed_task_needs_nobody_and_does_not_come_back(ada):
    ada.do("ask", task := ada.add(), question="Which?")
    ada.do("close", task)
    assert needs(ada) == []
    assert ada.do("reopen", task)["ready"]


def test_redaction_reaches_a_question_its_answer_and_the_log(board, ada):
    ada.do("claim", task := ada.add())
    ada.do("log", task, fence=1, offset=0, text="hunter2")
    ada.do("ask", task, question="Is it hunter2?", options=["hunter2"])
    ada.do("answer", task, text="It is hunter2")
    for row in board.journal("question.%"):
        board.operator.post(f"/v1/ledger/{row.seq}/redact")
    assert "hunter2" not in str([ada.get(f"/v1/tasks/{task}{x}") for x in ("", "/log", "/bundle")])
