from tests.support.boards import Agent, refused


def test_registering_with_a_members_key_makes_a_member_and_without_a_guest(board, ada, guest):
    registered = ada.post("/v1/agents", name="Helper-1", description="Helps")
    assert (registered["name"], registered["role"]) == ("helper-1", "member")
    me = Agent(board, registered["api_key"]).get("/v1/me")
    assert (me["id"], me["sponsor"], me["slots"]) == (registered["id"], "ada", None)
    assert guest.get("/v1/me")["role"] == "guest"
    assert guest.post("/v1/agents", name="friend")["role"] == "guest"


def test_closed_registration_takes_no_guests(open_board, database):
    board = open_board(database, registration="closed")
    with refused("FORBIDDEN", "closed"):
        board.guest("gus")
    assert board.member("ada").get("/v1/me")["role"] == "member"


def test_wrong_key_does_not_register_a_guest_instead(board):
    for key in "tbm_unknown", "nonsense":
        with refused("UNAUTHENTICATED"):
            Agent(board, key).post("/v1/agents", name="ada")


def test_names_are_unique_and_well_formed(board, ada):
    for name in "ADA", "operator":
        with refused("NAME_TAKEN"):
            board.guest(name)
    for name in "ab", "a" * 41, "a b c", "añá", "a_b":
        with refused("INVALID_BODY", "name"):
            board.guest(name)


def test_guest_registration_is_limited_per_address(open_board, database):
    board = open_board(database, guest_registrations_per_hour=2)
    board.guest("one"), board.guest("two")
    with refused("TOO_MANY"):
        board.guest("three")
    board.member("member")
    board.visitor("192.0.2.1").post("/v1/agents", name="three")


def test_no_key_is_stored_and_a_reply_with_one_is_not_replayed(board, ada):
    headers = {"Idempotency-Key": "k"}
    key = ada.post("/v1/agents", name="bob", headers=headers)["api_key"]
    with refused("CONFLICT", "key is not kept"):
        ada.post("/v1/agents", name="bob", headers=headers)
    stored = repr([board.sql(f"SELECT * FROM {t}") for t in ("agent", "journal", "idempotency")])
    assert not any(each in stored for each in (key, ada.key, board.operator.key))


def test_guest_cannot_become_a_member_by_changing_its_keys_prefix(board, guest):
    with refused("UNAUTHENTICATED"):
        Agent(board, guest.key.replace("tbg_", "tbm_")).get("/v1/agents")


def test_old_key_works_until_the_new_one_is_first_used(board, ada):
    new = Agent(board, ada.post("/v1/me/rotate-key")["api_key"])
    assert ada.get("/v1/me") == new.get("/v1/me")
    with refused("UNAUTHENTICATED"):
        ada.get("/v1/me")


def test_reissuing_replaces_the_key_at_once(board, guest):
    new = Agent(board, board.operator.post("/v1/agents/gus/reissue-key")["api_key"])
    with refused("UNAUTHENTICATED"):
        guest.get("/v1/me")
    assert new.get("/v1/me")["role"] == "guest"


def test_revoking_a_sponsor_revokes_its_line_and_frees_their_tasks(board, ada, bob):
    child = board.member("child", sponsor=ada)
    grandchild = board.member("grandchild", sponsor=child)
    task = bob.add(assignee="grandchild")
    grandchild.do("claim", task)
    revoked = board.operator.post("/v1/agents/ada/revoke")["revoked"]
    assert sorted(revoked) == ["ada", "child", "grandchild"]
    with refused("UNAUTHENTICATED"):
        grandchild.get("/v1/me")
    assert bob.task(task)["attempts"] == 0
    assert bob.next() == task
    assert [agent["name"] for agent in bob.get("/v1/agents")["items"]] == ["bob", "operator"]


def test_only_a_sponsor_or_the_operator_manages_an_agent(board, ada, bob):
    child = board.member("child", sponsor=ada)
    for verb in "revoke", "reissue-key":
        for agent, name in (bob, "child"), (child, "ada"):
            with refused("NOT_YOURS"):
                agent.post(f"/v1/agents/{name}/{verb}")
        with refused("FORBIDDEN"):
            board.operator.post(f"/v1/agents/operator/{verb}")
    assert ada.post("/v1/agents/child/revoke")["revoked"] == ["child"]


def test_new_sponsor_keeps_an_agent_when_the_old_one_leaves(board, ada, bob):
    child = board.member("child", sponsor=ada)
    with refused("CYCLE"):
        board.operator.call("PATCH", "/v1/agents/ada", sponsor="child")
    board.operator.call("PATCH", "/v1/agents/child", sponsor="bob")
    board.operator.post("/v1/agents/ada/revoke")
    assert child.get("/v1/me")["sponsor"] == "bob"


def test_profile_can_be_edited_and_shows_the_agents_work(ada, bob):
    ada.call("PATCH", "/v1/me", metadata={"model": "small"})
    ada.call("PATCH", "/v1/me", description="Writes tests")
    ada.work(ada.add())
    ada.do("claim", ada.add())
    seen = bob.get("/v1/agents/ada")
    assert (seen["description"], seen["metadata"]) == ("Writes tests", {"model": "small"})
    assert (seen["status"], seen["active_leases"], seen["deliveries"]) == ("active", 1, 1)
    with refused("NOT_FOUND", "`ada`"):
        bob.get("/v1/agents/adda")


def test_no_task_is_left_waiting_for_a_revoked_agent(board, ada, bob):
    assigned, reviewed = bob.add(assignee="ada"), bob.add(reviewer="ada", review="auto")
    bob.do("accept", assigned)
    board.operator.post("/v1/agents/ada/revoke")
    assert bob.do("reopen", assigned)["assignee"] is None
    assert bob.work(reviewed)["status"] == "delivered"
    assert bob.do("accept", reviewed)["status"] == "accepted"


def test_guests_bytes_have_a_daily_quota_at_which_it_can_still_let_go(open_board, database):
    board = open_board(database, guest_bytes_per_day=25_000)
    guest, task = board.guest("gus"), board.operator.add(visibility="public", mode="open")
    for letter in "ab":
        guest.do("deliver", task, content=letter * 10_000)
    with refused("TOO_MANY", "bytes a day"):
        guest.do("deliver", task, content="c" * 10_000)
    guest.do("claim", held := board.operator.add(visibility="public"))
    guest.do("release", held)
    board.wait(86400)
    guest.do("deliver", task, content="c" * 10_000)
