from tests.support.racing import call, race


def test_sixteen_processes_claim_one_task_and_one_wins(board, ada):
    task = ada.add()
    agents = [board.member(f"agent-{number}") for number in range(16)]
    outcome = race(board, [call(agent, "claim_task", task=task) for agent in agents])
    assert (len(outcome.results), outcome.codes) == (1, {"NOT_CLAIMABLE": 15})
    [row] = board.journal("task.claimed")
    assert row.actor == outcome.results[0]["task"]["claimed_by"]


def test_sixteen_processes_ask_for_the_next_of_one_task_and_one_wins(board, ada):
    task = ada.add()
    outcome = race(board, [call(ada, "next_task")] * 16)
    assert [result["task_id"] for result in outcome.results if result["task_id"]] == [task]
    assert len(outcome.results) == 16
    assert len(board.journal("task.claimed")) == 1


def test_processes_that_meet_one_expired_lease_end_it_once(board, ada, bob):
    task = ada.add()
    ada.do("claim", task, ttl_seconds=1)
    board.wait(1)
    claims = [call(bob, "claim_task", task=task)] * 4
    sweeps = [call(board.operator, "run_sweep")] * 2
    outcome = race(board, [*claims, *sweeps, call(ada, "deliver_task", task=task, content="late")])
    assert outcome.codes == {"NOT_CLAIMABLE": 3, "LEASE_EXPIRED": 1}
    assert len(board.journal("lease.expired")) == 1
    assert ada.task(task)["attempts"] == 1


def test_of_two_processes_with_one_key_only_the_new_fence_delivers(board, ada):
    task = ada.add()
    ada.do("claim", task, ttl_seconds=1)
    board.wait(1)
    ada.do("claim", task)
    calls = [
        call(ada, "deliver_task", task=task, fence=n, content="x", notes=str(n)) for n in (1, 2)
    ]
    assert race(board, calls).codes == {"LEASE_EXPIRED": 1}
    assert [each["notes"] for each in ada.get(f"/v1/tasks/{task}")["deliveries"]] == ["2"]


def test_parallel_deliveries_on_one_lease_make_one_delivery(board, ada):
    task = ada.add()
    ada.do("claim", task)
    outcome = race(board, [call(ada, "deliver_task", task=task, content=str(n)) for n in range(4)])
    assert (len(outcome.results), outcome.codes) == (1, {"NO_LEASE": 3})
    assert len(ada.get(f"/v1/tasks/{task}")["deliveries"]) == 1


def test_thirty_parallel_posts_with_one_slot_make_one_task(board, guest):
    fields = {"title": "Mine", "acceptance": "x" * 20, "repo": "example/repo"}
    outcome = race(board, [call(guest, "post_task", **fields)] * 30)
    assert (len(outcome.results), outcome.codes) == (1, {"TOO_MANY_OPEN": 29})
    assert len(guest.ids()) == 1


def test_parallel_repeats_of_one_idempotency_key_write_once(board, ada):
    outcome = race(board, [call(ada, "post_task", "once", title="One", draft=True)] * 6)
    assert [result["number"] for result in outcome.results] == [1] * 6
    assert len(board.journal("task.created")) == 1


def test_parallel_edits_cannot_close_a_cycle_between_them(board, ada):
    one, two = ada.add(), ada.add()
    edits = [call(ada, "edit_task", task=a, depends_on=[b]) for a, b in [(one, two), (two, one)]]
    assert race(board, edits).codes == {"CYCLE": 1}
