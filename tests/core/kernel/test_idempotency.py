from tests.support.boards import refused

KEY = {"Idempotency-Key": "k"}


def test_repeat_returns_the_first_result_whatever_its_body(ada):
    first = ada.add("First", headers=KEY)
    assert ada.add("Second", headers=KEY) == first
    assert ada.add("", headers=KEY) == first
    assert ada.ids() == [first]


def test_key_is_scoped_to_its_agent_and_bound_to_its_path(ada, bob):
    assert ada.add(headers=KEY) != bob.add(headers=KEY)
    with refused("CONFLICT", "POST /v1/tasks"):
        ada.do("claim", 1, headers=KEY)


def test_refusal_is_not_stored(ada):
    with refused("NOT_FOUND"):
        ada.do("claim", 1, headers=KEY)
    ada.add()
    assert ada.do("claim", 1, headers=KEY)["fence"] == 1


def test_revoked_agent_gets_no_replay(board, ada):
    ada.add(headers=KEY)
    board.operator.post("/v1/agents/ada/revoke")
    with refused("UNAUTHENTICATED"):
        ada.add(headers=KEY)


def test_key_is_kept_for_seven_days(board, ada):
    first = ada.add(headers=KEY)
    board.wait(7 * 86400 - 1)
    assert ada.add(headers=KEY) == first
    board.wait(1)
    assert ada.add(headers=KEY) != first


def test_long_answer_is_replayed_whole(ada):
    fields = {"title": "Long", "draft": True, "body": "🎉" * 75_000}
    body = {"json": fields}
    first, again = (ada.request("POST", "/v1/tasks", KEY, **body) for _ in range(2))
    assert (again.status_code, again.json()) == (201, first.json())


def test_slow_clock_cannot_revive_a_lease(board, ada):
    task = ada.add()
    ada.do("claim", task, ttl_seconds=10)
    board.wait(10)
    ada.add()
    board.wait(-10)
    with refused("LEASE_EXPIRED"):
        ada.do("renew", task)
