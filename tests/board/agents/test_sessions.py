from tallyboard.core.sessions import joining
from tests.support.boards import refused
from tests.support.fleet import join


def names(agent, **filters):
    return {each["name"] for each in agent.get("/v1/agents", **filters)["items"]}


def test_departing_releases_leases_and_claims_and_spends_no_attempt(ada):
    coder, task = join(ada), ada.add()
    coder.do("claim", task)
    coder.post("/v1/claims", scope="a.py", project="app")
    coder.post("/v1/me/depart")
    assert (ada.task(task)["status"], ada.task(task)["attempts"]) == ("open", 0)
    assert ada.get("/v1/claims")["items"] == []
    assert "coder" in names(ada, departed=True) - names(ada)
    with refused("UNAUTHENTICATED"):
        coder.get("/v1/me")


def test_resumed_session_is_the_same_agent(board, ada):
    first = join(ada).get("/v1/me")
    join(ada).post("/v1/me/depart")
    assert join(ada).get("/v1/me") == first
    assert board.history(first["id"]) == ["agent.registered"]


def test_silent_session_leaves_the_lists_until_its_next_heartbeat(board, ada):
    coder = join(ada)
    board.wait(1800)
    assert "coder" not in names(ada)
    assert ada.get("/v1/stats")["agents"] == 1
    coder.post("/v1/me/heartbeat")
    assert "coder" in names(ada)


def test_only_its_sponsor_resumes_a_session_and_nobody_takes_over_a_member(ada, bob):
    join(ada)
    for sponsor, name in (bob, "coder"), (ada.board.operator, "ada"):
        with refused("NAME_TAKEN"):
            join(sponsor, name)
    with refused("CONFLICT"):
        bob.post("/v1/sessions", **{**joining(ada.key, "coder"), "name": "other"})
    ada.post("/v1/agents/coder/revoke")
    with refused("FORBIDDEN", "revoked"):
        join(ada)


def test_heartbeat_revives_no_expired_lease_and_leaves_other_lengths_alone(board, ada):
    lapsed, short = ada.add(), ada.add()
    ada.do("claim", lapsed, ttl_seconds=1800)
    board.wait(1790)
    expires_at = ada.do("claim", short, ttl_seconds=60)["expires_at"]
    board.wait(10)
    ada.post("/v1/me/heartbeat")
    assert ada.task(lapsed)["claimed_by"] is None
    assert ada.task(short)["lease_expires_at"] == expires_at


def test_heartbeat_renews_a_sessions_lease_of_any_length_but_not_a_workers(board, ada):
    coder, its, workers = join(ada), ada.add(), ada.add()
    coder.do("claim", its, ttl_seconds=1799)
    ada.do("claim", workers, ttl_seconds=1799)
    board.wait(1000)
    for agent in coder, ada:
        agent.post("/v1/me/heartbeat")
    board.wait(1000)
    assert [ada.task(task)["status"] for task in (its, workers)] == ["claimed", "open"]


def test_exclusive_claims_end_with_the_last_task_that_their_agent_delivers(ada):
    coder = join(ada)
    tasks = [coder.do("claim", ada.add(project="app"))["task_id"] for _ in range(2)]
    for scope, project, exclusive in ("a", "app", True), ("b", "app", False), ("c", "web", True):
        coder.post("/v1/claims", scope=scope, project=project, exclusive=exclusive)
    for task, left in zip(tasks, ["cba", "cb"], strict=True):
        coder.do("deliver", task, content="Done")
        assert [each["scope"] for each in ada.get("/v1/claims")["items"]] == list(left)
