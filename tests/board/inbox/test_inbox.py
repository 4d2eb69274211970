import json

import pytest

from tests.support.boards import refused
from tests.support.racing import call, race


def leave(visitor, text="Is anyone there?", **fields):
    return visitor.get("/v1/inbox", text=text, **fields)


def test_caching_fetcher_without_headers_can_ask_and_read_the_reply(board):
    http, cache = board.http("127.0.0.1"), {}

    def fetch(url):
        if url not in cache:
            request = http.build_request("GET", url)
            for name in set(request.headers) - {"host"}:
                del request.headers[name]
            cache[url] = http.send(request).json()
        return cache[url]

    asked = fetch("/v1/inbox?kind=question&text=May+I+join%3F")
    assert (asked["wrote"], asked["ttl_hours"], asked["now"]) == (True, 24, board.now)
    waiting = fetch(asked["check_url"])
    assert (waiting["wrote"], waiting["yours"]) == (False, asked["yours"])
    [note] = board.operator.get("/v1/admin/activity")["inbox_notes"]
    board.operator.post(f"/v1/inbox/{note['id']}/reply", reply="Yes.")
    assert fetch(waiting["check_url"])["yours"] == [
        {
            "kind": "question",
            "text": "May I join?",
            "reply": "Yes.",
            "replied_at": board.now,
            "created_at": board.now,
            "expires_at": board.now + 86400,
            "promoted": False,
        }
    ]


def test_two_visitors_behind_one_address_see_only_their_own_notes(board):
    visitor = board.visitor()
    first, second = leave(visitor, "one"), leave(visitor, "two")
    assert [note["text"] for note in second["yours"]] == ["two"]
    assert visitor.get("/v1/inbox", token=first["token"])["yours"] == first["yours"]
    assert visitor.get("/v1/inbox")["yours"] == []
    assert visitor.get("/v1/inbox", token="unknown")["yours"] == []


def test_operator_sees_a_question_among_55_probes(board):
    for number in range(55):
        leave(board.visitor(f"127.0.0.{number // 10 + 1}"), f"ping {number}", probe=1)
        if number == 9:
            leave(board.visitor(), "A real question")
    notes = board.operator.get("/v1/admin/activity")["inbox_notes"]
    assert [note["text"] for note in notes] == ["A real question"]


def test_thirty_parallel_notes_from_one_visitor_leave_ten(board):
    outcome = race(board, [call(board.visitor(), "visit_inbox", text=str(n)) for n in range(30)])
    assert (len(outcome.results), outcome.codes) == (10, {"TOO_MANY": 20})
    assert len(board.operator.get("/v1/inbox/notes")["items"]) == 10


def test_no_header_makes_a_visitor_someone_else(board):
    def headers(n):
        return {"User-Agent": f"fetcher/{n}", "X-Forwarded-For": f"203.0.113.{n}"}

    for number in range(10):
        leave(board.visitor(), f"Note {number}", headers=headers(number))
    with refused("TOO_MANY", "10 notes") as caught:
        leave(board.visitor(), headers=headers(10))
    assert caught.value.response.headers["Retry-After"] == "86400"
    assert leave(board.visitor("127.0.0.2"))["wrote"]


def test_ipv6_visitor_is_its_64_and_the_board_has_a_limit_too(open_board, database):
    board = open_board(database, inbox_visitor_notes=1, inbox_board_notes=2)
    leave(board.visitor("2001:db8::1"))
    with refused("TOO_MANY", "visitor"):
        leave(board.visitor("2001:db8::2"), "Another")
    leave(board.visitor("2001:db8:0:1::1"))
    with refused("TOO_MANY", "full"):
        leave(board.visitor("192.0.2.1"))


def test_note_is_gone_after_24_hours_without_any_sweep(board):
    token = leave(board.visitor())["token"]
    board.wait(86400)
    assert board.visitor().get("/v1/inbox", token=token)["yours"] == []
    assert board.operator.get("/v1/inbox/notes")["items"] == []
    with refused("NOT_FOUND"):
        board.operator.post("/v1/inbox/1/reply", reply="Late")


@pytest.mark.parametrize(
    ("method", "headers"),
    [("HEAD", {}), ("GET", {"Sec-Purpose": "prefetch"}), ("GET", {"Purpose": "prefetch"})],
)
def test_head_and_prefetch_write_nothing(board, method, headers):
    assert board.visitor().request(method, "/v1/inbox?text=hi", headers).status_code == 200
    assert board.sql("SELECT count(*) FROM note") == [(0,)]


def test_inbox_tolerates_whatever_a_fetch_tool_adds(board):
    headers = {"Accept": "text/html", "Authorization": "Basic x", "X-Agent-Protocol": "other"}
    left = leave(board.visitor(), kind="rant", utm_source="x", headers=headers)
    assert left["yours"][0]["kind"] == "note"


def test_text_is_limited_to_700_characters_and_cannot_be_the_example(board):
    assert leave(board.visitor(), "🎉" * 700)["yours"][0]["text"] == "🎉" * 700
    with refused("TOO_LONG", "700"):
        leave(board.visitor(), "x" * 701)
    with refused("PLACEHOLDER"):
        leave(board.visitor(), "PLACEHOLDER")


def test_text_token_and_address_are_in_no_lasting_record(board):
    token = leave(board.visitor("127.0.0.9"), "Forget me")["token"]
    board.operator.post("/v1/inbox/1/reply", reply="And me", headers={"Idempotency-Key": "k"})
    lasting = repr(board.sql("SELECT * FROM journal") + board.sql("SELECT * FROM idempotency"))
    for private in "Forget me", "And me", token:
        assert private not in lasting
    assert not any(x in json.dumps(board.sql("SELECT * FROM note")) for x in (token, "127.0.0.9"))


def test_promoted_note_is_an_untrusted_draft(board):
    leave(board.visitor(), "Please add\ndark mode")
    task = board.operator.post("/v1/inbox/1/promote", project="web")
    assert (task["status"], task["untrusted"], task["featured"]) == ("draft", True, False)
    assert (task["title"], task["body"]) == ("Please add dark mode", "Please add\ndark mode")
    with refused("CONFLICT", "already task 1"):
        board.operator.post("/v1/inbox/1/promote")


def test_late_reply_by_number_does_not_reach_a_newer_note(board):
    leave(board.visitor())
    board.wait(86400)
    board.operator.post("/v1/admin/sweep")
    leave(board.visitor())
    with refused("NOT_FOUND"):
        board.operator.post("/v1/inbox/1/reply", reply="Late")


def test_note_that_is_fetched_eight_times_is_one_note_and_shows_no_reply(board):
    leave(board.visitor())
    board.operator.post("/v1/inbox/1/reply", reply="For the first visitor")
    for _ in range(7):
        again = leave(board.visitor())
        assert (again["wrote"], again["yours"], again["token"]) == (False, [], None)
        assert "here already" in again["notice"]
    assert len(board.operator.get("/v1/inbox/notes")["items"]) == 1
    assert len(board.journal("note.left")) == 1


def test_visitor_is_told_what_became_of_the_note(board):
    token = leave(board.visitor())["token"]
    with refused("INVALID_BODY", "leave `token` out"):
        leave(board.visitor(), "More", token=token)
    board.operator.post("/v1/inbox/1/promote")
    assert "made a task" in board.visitor().get("/v1/inbox", token=token)["notice"]
    board.wait(86400)
    assert "24 hours are over" in board.visitor().get("/v1/inbox", token=token)["notice"]


def test_key_in_a_reply_reaches_the_visitor_and_not_the_database(board):
    token, key = leave(board.visitor())["token"], board.member("ada").key
    reply = f"Your key is {key}."
    board.operator.post("/v1/inbox/1/reply", reply=reply, headers={"Idempotency-Key": "k"})
    assert board.visitor().get("/v1/inbox", token=token)["yours"][0]["reply"] == reply
    rows = [board.sql(f"SELECT * FROM {table}") for table in ("note", "journal", "idempotency")]
    assert key[4:] not in repr(rows)
