import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tallyboard import Client
from tallyboard.board.events import waiting
from tallyboard.board.events.reasons import who_may_be_concerned
from tests.support.boards import OPERATOR_KEY, Refused, refused
from tests.support.commands import eventually, serving
from tests.support.emulated import share_bundles, start_emulator


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool


def waiters(board):
    return waiting._waiting.get(board.board, [])


def test_long_poll_is_woken_by_its_event_and_not_by_others(board, ada, bob, threads):
    poll = threads.submit(bob.get, "/v1/events", wait=25)
    [waiter] = eventually(lambda: waiters(board))
    ada.say("For nobody")
    eventually(lambda: waiter.cursor == board.journal()[-1].seq)
    assert (poll.done(), waiter.woken.is_set()) == (False, False)
    post = ada.say(to=["bob"])
    assert [event["post_id"] for event in poll.result(20)["items"]] == [post["id"]]
    eventually(lambda: board.board not in waiting._waiting)


def test_long_poll_waits_on_past_an_event_outside_its_scope(board, ada, bob, threads):
    bob.watch("forums/general")
    poll = threads.submit(bob.events, "preview", wait=25, scope="addressed")
    [waiter] = eventually(lambda: waiters(board))
    ada.say("Watched")
    eventually(lambda: waiters(board) and waiters(board) != [waiter])
    ada.say("Addressed", to=["bob"])
    assert poll.result(20) == [("Topic: Addressed",)]


def test_long_poll_that_runs_out_has_moved_its_cursor(board, ada, bob):
    ada.say()
    empty = {"items": [], "next_cursor": board.journal()[-1].seq, "more": False}
    assert bob.get("/v1/events", wait=0.2) == empty | {"is_waiting_billed": False}
    with refused("INVALID_BODY", "wait"):
        bob.events(wait=26)


def test_agent_that_is_revoked_while_waiting_gets_nothing(board, ada, bob, threads):
    bob.watch("forums/general")
    poll = threads.submit(bob.events, wait=25)
    eventually(lambda: waiters(board))
    board.operator.post("/v1/agents/bob/revoke")
    ada.say("Secret")
    with pytest.raises(Refused, match="UNAUTHENTICATED"):
        poll.result(20)


def test_waiters_past_the_limit_are_told_to_poll(file_board, threads, monkeypatch):
    monkeypatch.setattr(waiting, "MAX_WAITERS", 1)
    bob = file_board.member("bob")
    poll = threads.submit(bob.events, wait=25)
    eventually(lambda: waiters(file_board))
    with refused("TOO_MANY", "without `wait`"):
        bob.events(wait=25)
    file_board.operator.say(to=["bob"])
    assert poll.result(20)


def test_stream_refuses_before_it_starts(file_board):
    for agent, query, status in [
        (file_board.visitor(), "wait=99", 401),
        (file_board.guest("gus"), "", 403),
        (file_board.operator, "wait=99", 400),
    ]:
        assert agent.request("GET", f"/v1/events/stream?{query}").status_code == status


def messages(response):
    """Each message's fields, as a client of server-sent events reads them."""
    message = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            message[name] = value
        else:
            yield message
            message = {}


@pytest.fixture(params=["serve", pytest.param("emulate", marks=pytest.mark.deployed)])
def url(request, cleanup, tmp_path):
    if request.param == "emulate":
        share_bundles(tmp_path / "home")
        return start_emulator(cleanup, "board.db", home=tmp_path / "home").url
    return cleanup.enter_context(serving("--quiet", env={"TALLY_OPERATOR_KEY": OPERATOR_KEY})).url


def test_stream_delivers_as_things_happen_and_resumes_from_the_last_id(url, cleanup, threads):
    operator = cleanup.enter_context(Client(url, OPERATOR_KEY))
    headers = {"Authorization": f"Bearer {operator.register(name='bob').api_key}"}

    def say(body):
        operator.start_thread(title="Topic", body=body, to=["bob"])

    def next_event(last_id):
        resume = headers | {"Last-Event-ID": last_id}
        with httpx.stream(
            "GET", f"{url}/v1/events/stream?cursor=0", headers=resume, timeout=20
        ) as s:
            assert s.headers["Content-Type"].startswith("text/event-stream")
            received = messages(s)
            assert "retry" in next(received)
            message = next(each for each in received if "data" in each)
            return message["id"], json.loads(message["data"])["preview"]

    say("one\n\ndata: forged")
    last_id, preview = next_event("")
    assert preview == "Topic: one data: forged"
    resumed = threads.submit(next_event, last_id)
    operator.start_thread(title="Topic", body="For nobody")
    say("two")
    last_id, preview = resumed.result(30)
    assert preview == "Topic: two"
    ended = httpx.get(f"{url}/v1/events/stream?wait=0.2&cursor={last_id}", headers=headers)
    assert list(messages(ended))[-1] == {"id": last_id}


def test_whoever_has_an_event_is_among_those_who_may_be_woken(file_board):
    board = file_board
    ada, bob, cy, di, _ = agents = [board.member(x) for x in ("ada", "bob", "cyd", "dia", "eve")]
    cy.watch("forums/general")
    ada.add(project="app")
    di.watch("projects/app")
    thread = ada.say(to=["bob"])["thread_id"]
    bob.say("Hello @dia", thread)
    task = ada.add(project="app", assignee="bob", reviewer="cyd")
    bob.work(task)
    cy.do("reject", task, notes="Not yet")
    ada.edit(task, assignee="dia")
    di.do("claim", task)
    di.post("/v1/gates", tasks=[task], question="May I go on?")
    ada.do("close", task)
    bob.post(f"/v1/entries/{ada.remember('A fact')}/replies", text="Is it?")
    for agent in ada, bob:
        agent.post("/v1/claims", project="app", scope="src/a.py")
    told = [(seq, agent.name) for agent in agents for [seq] in agent.events("sequence")]
    assert len(told) > 10
    for seq, name in told:
        select = f"SELECT name FROM ({who_may_be_concerned(str(seq - 1), str(seq))})"
        assert (name,) in (names := board.sql(select))
        assert ("eve",) not in names
