"""A real sqld that is down, slow, or behind a network that loses replies."""

import pytest

from tests.support.boards import Agent, refused
from tests.support.proxy import FaultyProxy

pytestmark = pytest.mark.parametrize("driver", ["http", "pipeline"])


@pytest.fixture
def proxy(server, cleanup):
    return cleanup.enter_context(FaultyProxy(server.port))


@pytest.fixture
def board(proxy, server, driver, open_board):
    url = server.url(driver).replace(str(server.port), str(proxy.port))
    return open_board(url, db_deadline_seconds=2)


@pytest.mark.parametrize("fault", ["lose_reply", "hang", "drip", 502])
def test_write_whose_reply_goes_astray_is_applied_once(board, proxy, ada, fault):
    first, _ = ada.add(), ada.add()
    proxy.faults.append(fault)
    response = ada.request("POST", "/v1/tasks/next")
    assert response.json()["task_id"] == first
    assert "Idempotent-Replay" not in response.headers
    assert len(board.journal("task.claimed")) == 1
    assert not proxy.faults


def test_lost_reply_does_not_lose_a_new_key_or_a_notes_token(board, proxy):
    proxy.faults.append("lose_reply")
    key = board.visitor().post("/v1/agents", name="gus")["api_key"]
    assert Agent(board, key).get("/v1/me")["name"] == "gus"
    proxy.faults.append("lose_reply")
    token = board.visitor().get("/v1/inbox", text="Once")["token"]
    assert board.visitor().get("/v1/inbox", token=token)["yours"][0]["text"] == "Once"
    assert board.sql("SELECT count(*) FROM note") == [(1,)]


def test_database_that_never_answers_is_503_at_the_deadline(proxy, ada):
    proxy.faults.extend(["hang"] * 4)
    with refused("UNAVAILABLE", "in time"):
        ada.get("/v1/me")
    proxy.faults.clear()


def test_outage_is_503_with_retry_after_and_the_board_recovers(server, driver, open_board):
    board = open_board(server.url(driver))
    task = board.operator.add()
    server.stop()
    with refused("UNAVAILABLE") as caught:
        board.operator.add()
    assert caught.value.response.status_code == 503
    assert int(caught.value.response.headers["Retry-After"]) > 0
    assert str(server.port) not in caught.value.message
    assert board.visitor().request("GET", "/healthz").status_code == 503
    server.start()
    assert board.operator.ids() == [task]
