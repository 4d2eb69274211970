import re
import subprocess

import httpx
import pytest

from tallyboard import Client
from tests.support.boards import ACCEPTANCE
from tests.support.commands import started


@pytest.fixture
def inside(console, cleanup):
    link = console(client := cleanup.enter_context(Client(operator=True)))
    http = cleanup.enter_context(httpx.Client(base_url=link.partition("/?")[0], trust_env=False))
    assert http.get("/?token=wrong").status_code == http.get("/").status_code == 403
    assert "HttpOnly" in http.get(link).headers["Set-Cookie"]
    http.link, http.board = link, client
    return http


def test_link_works_once(inside):
    assert inside.get("/").status_code == 200
    assert httpx.get(inside.link, trust_env=False).status_code == 403


def test_other_hosts_origins_and_forms_are_refused_and_a_repeat_acts_once(inside):
    page = inside.get("/tasks/new")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    csrf = re.search(r'name="csrf" value="(.+?)"', page.text)[1]
    form = {"title": "Once", "draft": "", "review": "auto", "visibility": "team", "csrf": csrf}

    def send(headers=None, **changes):
        return inside.post("/do/post_task/-", data=form | changes, headers=headers).status_code

    assert send({"Host": "rebound.example"}) == send({"Origin": "http://127.0.0.1:1"}) == 403
    assert send(csrf="") == 403
    assert send(back="//elsewhere.example/") == 404
    assert inside.board.get_stats().tasks == 0
    assert send() == send() == 303
    assert inside.board.get_stats().tasks == 1


def test_delivery_in_open_mode_is_among_what_needs_the_operator(inside):
    with Client() as member:
        task = member.post_task(title="Many hands", acceptance=ACCEPTANCE, mode="open")
        assert "Many hands" not in inside.get("/tasks?status=delivered").text
        member.deliver_task(task=task.id, content="Result")
    assert "Many hands" in inside.get("/tasks?status=delivered").text
    assert "Many hands" in inside.get("/").text.partition("Going on")[0]


def test_exactly_the_deliveries_that_wait_for_a_verdict_can_be_judged(inside):
    def judged():
        return re.findall(r'name="delivery_id" value="(.+?)"', inside.get("/tasks/1").text)

    with Client() as member:
        member.post_task(title="Many hands", acceptance=ACCEPTANCE, mode="open")
        member.deliver_task(task=1, content="Before it was closed")
        member.close_task(task=1), member.reopen_task(task=1)
        waiting = member.deliver_task(task=1, content="Result").delivery_id
        assert judged() == [waiting]
        member.edit_task(task=1, mode="exclusive")
        assert judged() == [waiting]


def test_board_does_not_serve_the_console(file_board):
    assert file_board.operator.request("GET", "/tasks").status_code == 404


def test_demo_opens_the_console_on_a_lively_board_and_ends_on_a_signal():
    with started("demo", "--console", "--no-open", "--port", 0, stdout=subprocess.PIPE) as demo:
        home = httpx.get(demo.stdout.readline().strip(), follow_redirects=True, trust_env=False)
        assert "Charge real cards from today?" in home.text
        demo.terminate()
        assert demo.wait(20) == 0
