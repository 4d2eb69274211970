import pytest

from tests.support.boards import refused


def test_claim_takes_the_task_for_its_lease_hours(board, ada, bob):
    task = ada.add(lease_hours=2)
    claimed = bob.do("claim", task)
    assert (claimed["task_id"], claimed["fence"]) == (task, 1)
    assert claimed["expires_at"] == claimed["task"]["lease_expires_at"] == board.now + 7200
    assert (claimed["task"]["status"], claimed["task"]["claimed_by"]) == ("claimed", "bob")
    for agent in ada, bob:
        with refused("NOT_CLAIMABLE", "claimed by bob"):
            agent.do("claim", task)


def test_ttl_is_at_least_a_second_and_at_most_the_tasks_lease(board, ada):
    task = ada.add(lease_hours=1)
    with refused("INVALID_BODY", "ttl_seconds"):
        ada.do("claim", task, ttl_seconds=0)
    assert ada.do("claim", task, ttl_seconds=10**9)["expires_at"] == board.now + 3600


def test_only_a_ready_task_can_be_claimed(board, ada, bob):
    first = ada.add()
    for code, reason, fields in [
        ("NOT_CLAIMABLE", "draft", {"draft": True}),
        ("NOT_CLAIMABLE", "waits", {"depends_on": [first]}),
        ("NOT_CLAIMABLE", "60 s", {"not_before": board.now + 60}),
        ("NOT_CLAIMABLE", "assigned to ada", {"assignee": "ada"}),
        ("NOT_CLAIMABLE", "group", {"group": True}),
        ("NO_CLAIM_NEEDED", "open mode", {"mode": "open"}),
    ]:
        with refused(code, reason):
            bob.do("claim", ada.add(**fields))


def test_silent_holder_loses_the_task_without_any_sweep(board, ada, bob):
    task = ada.add()
    ada.do("claim", task, ttl_seconds=1)
    board.wait(1)
    assert bob.do("claim", task)["fence"] == 2
    with refused("LEASE_EXPIRED"):
        ada.do("deliver", task, content="late")
    assert bob.do("deliver", task, content="on time")["ok"]
    assert board.history(task) == [
        "task.created",
        "task.claimed",
        "lease.expired",
        "task.claimed",
        "task.delivered",
    ]


@pytest.mark.parametrize("verb", ["renew", "release", "deliver"])
def test_old_fence_is_refused_even_under_the_same_key(board, ada, verb):
    task, fields = ada.add(), {"content": "x"} if verb == "deliver" else {}
    old = ada.do("claim", task, ttl_seconds=1)["fence"]
    board.wait(1)
    with refused("LEASE_EXPIRED"):
        ada.do(verb, task, **fields)
    new = ada.do("claim", task)["fence"]
    with refused("LEASE_EXPIRED"):
        ada.do(verb, task, fence=old, **fields)
    with refused("NO_LEASE"):
        ada.do(verb, task, fence=new + 1, **fields)
    assert ada.do(verb, task, fence=new, **fields)["task_id"] == task


@pytest.mark.parametrize(("max_attempts", "status"), [(3, "open"), (1, "failed")])
def test_reads_show_an_expiry_the_same_before_and_after_the_sweep(board, ada, max_attempts, status):
    task = ada.add(max_attempts=max_attempts)
    ada.do("claim", task, ttl_seconds=5)
    board.wait(5)

    def views():
        stats = ada.get("/v1/stats")
        lists = [ada.ids(status=each) for each in ("open", "claimed", "failed")]
        return ada.get(f"/v1/tasks/{task}"), lists, ada.ids(ready=True), stats["open"]

    before = views()
    assert (before[0]["task"]["status"], before[0]["task"]["attempts"]) == (status, 1)
    assert ada.get("/v1/stats")["expired_leases"] == 1
    board.operator.post("/v1/admin/sweep")
    assert views() == before
    assert len(board.journal("lease.expired")) == 1


def test_renewal_extends_the_lease_and_is_not_journalled(board, ada):
    task = ada.add()
    ada.do("claim", task, ttl_seconds=10)
    board.wait(9)
    renewed = ada.do("renew", task, progress="half way")
    assert renewed == {"task_id": task, "fence": 1, "expires_at": board.now + 10, "stop": None}
    assert ada.get(f"/v1/tasks/{task}")["leases"][0]["progress"] == "half way"
    assert board.history(task) == ["task.created", "task.claimed"]


def test_release_without_a_lease_changes_nothing(board, ada, bob):
    task = ada.add()
    ada.do("claim", task)
    before = ada.task(task), board.journal()
    with refused("NO_LEASE") as caught:
        bob.do("release", task)
    assert caught.value.response.status_code == 409
    assert (ada.task(task), board.journal()) == before


def test_plain_release_spends_no_attempt_and_starts_no_backoff(ada, bob):
    task = ada.add(max_attempts=1)
    ada.do("claim", task)
    assert ada.do("release", task, notes="Out of time")["released"]
    assert ada.task(task)["attempts"] == 0
    assert bob.next() == task


def test_failures_back_off_for_longer_each_time_then_fail_the_task(board, ada):
    task = ada.add()
    for backoff in 5, 10:
        assert ada.next() == task
        ada.do("release", task, failed=True)
        board.wait(backoff - 1)
        assert ada.next() is None
        board.wait(1)
    assert ada.next() == task
    assert ada.do("release", task, failed=True)["status"] == "failed"
    assert ada.do("reopen", task)["attempts"] == 0
    assert ada.next() == task


def test_backoff_does_not_delay_a_claim_by_id(ada):
    task = ada.add()
    ada.do("claim", task)
    ada.do("release", task, failed=True)
    assert ada.do("claim", task)["fence"] == 2


def test_holder_may_finish_a_task_that_stopped_being_ready(ada):
    task = ada.add()
    ada.do("claim", task)
    ada.edit(task, depends_on=[ada.add()])
    ada.do("renew", task)
    assert ada.do("deliver", task, content="done")["status"] == "delivered"


def test_editing_a_claimed_task_keeps_it_claimed_under_its_lease(board, ada, bob):
    task = ada.add()
    lease = bob.do("claim", task)
    for change in {"assignee": "ada"}, {"lease_hours": 1}:
        edited = ada.edit(task, **change)
        assert (edited["status"], edited["claimed_by"]) == ("claimed", "bob")
        assert edited["lease_expires_at"] == lease["expires_at"]
    for change in {"mode": "open"}, {"group": True}, {"draft": True}:
        with refused("CONFLICT", "claimed"):
            ada.edit(task, **change)
    board.wait(48 * 3600)
    assert ada.edit(task, mode="open")["claimed_by"] is None


def test_closing_ends_the_lease(ada, bob):
    task = ada.add()
    bob.do("claim", task)
    assert ada.do("close", task)["closed"]
    with refused("NO_LEASE"):
        bob.do("deliver", task, content="too late")
    assert bob.get("/v1/me")["active_leases"] == 0
    assert ada.get(f"/v1/tasks/{task}")["deliveries"] == []


def test_refusal_says_what_became_of_the_lease(board, ada, bob):
    delivered, passed, closed, held = (ada.add() for _ in range(4))
    for task in delivered, passed, closed, held:
        bob.do("claim", task)
    bob.do("deliver", delivered, content="done")
    bob.do("handoff", passed, to="ada", notes="Yours")
    ada.do("close", closed)
    for task, said in (delivered, "delivered task"), (passed, "handed"), (closed, "was ended"):
        with refused("NO_LEASE", said):
            bob.do("renew", task, fence=1)
    with refused("NO_LEASE", "not under that fence"):
        bob.do("renew", held, fence=7)
    with refused("NOT_CLAIMABLE", "bob, which is you"):
        bob.do("claim", held)
    with refused("NOT_CLAIMABLE", "bob. Take another"):
        ada.do("claim", held)
