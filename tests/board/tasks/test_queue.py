from tests.support.boards import refused


def test_next_takes_the_most_urgent_then_the_oldest(ada):
    low, first, urgent, second = (ada.add(priority=priority) for priority in (4, 2, 0, 2))
    assert [ada.next() for _ in range(4)] == [urgent, first, second, low]
    assert ada.post("/v1/tasks/next") == dict.fromkeys(["task_id", "fence", "expires_at", "task"])


def test_next_passes_over_what_is_not_the_callers_to_take(board, ada, bob, guest):
    theirs = ada.add(assignee="ada")
    later = ada.add(not_before=board.now + 10)
    ada.add(mode="open"), ada.add(group=True), ada.add(depends_on=[theirs])
    untrusted = guest.add()
    assert bob.next() is None
    assert bob.next(from_guests=True) == untrusted
    board.wait(10)
    assert [bob.next(), ada.next()] == [later, theirs]


def test_next_filters_by_project_lane_and_label(ada):
    ada.add(priority=0)
    wanted = [ada.add(project="web"), ada.add(lane="docs"), ada.add(labels=["a", "bug"])]
    assert [ada.next(project="web"), ada.next(lane="docs"), ada.next(label="bug")] == wanted


def test_next_repeated_under_its_idempotency_key_gives_the_same_lease(board, ada):
    ada.add(), ada.add()
    first, again = (
        ada.request("POST", "/v1/tasks/next", {"Idempotency-Key": "k"}) for _ in range(2)
    )
    assert again.json() == first.json()
    assert again.headers["Idempotent-Replay"] == "true"
    assert "Idempotent-Replay" not in first.headers
    assert len(board.journal("task.claimed")) == 1


def test_next_recovers_an_expired_task_after_its_backoff(board, ada, bob):
    task = ada.add()
    ada.next(ttl_seconds=1)
    board.wait(5)
    assert bob.next() is None
    board.wait(1)
    assert bob.next() == task


def test_queue_state_says_whether_work_can_still_come(board, ada):
    def state():
        return ada.get("/v1/tasks/queue", lane="late")["state"]

    upstream = ada.add(review="auto")
    task = ada.add(lane="late", depends_on=[upstream])
    assert state() == "empty"
    ada.do("claim", upstream)
    assert state() == "in_progress"
    ada.do("deliver", upstream, content="done")
    assert state() == "ready"
    ada.do("claim", task)
    assert state() == "in_progress"
    ada.do("release", task, failed=True)
    assert state() == "backing_off"
    ada.work(task)
    assert state() == "empty"


def test_next_refuses_an_unknown_filter(ada):
    with refused("INVALID_BODY", "`label`"):
        ada.next(labels=["bug"])


def test_next_does_not_give_a_task_to_its_reviewer(ada, bob):
    task = ada.add(reviewer="bob")
    assert (bob.next(), ada.next()) == (None, task)
