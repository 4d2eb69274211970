"""No client can stall another."""

import socket
import threading
from contextlib import suppress

import httpx
import pytest

from tallyboard.api.web import connections, gateway
from tallyboard.api.web.server import listen
from tallyboard.board.events import waiting
from tests.support.commands import eventually
from tests.support.crowds import SENT, crowd, long_poll


@pytest.fixture
def port(file_board, cleanup, monkeypatch):
    """With one thread, so that a client which held one would stall all."""
    monkeypatch.setattr(gateway, "THREADS", 1)
    monkeypatch.setattr(gateway, "most_connections", lambda: 50)
    server = gateway.Gateway(file_board.app, listen("127.0.0.1", 0)[0])
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    cleanup.callback(server.shutdown)
    return server.port


def answers(port):
    return httpx.get(f"http://127.0.0.1:{port}/healthz", timeout=20).json()["ok"]


def is_ended(connection):
    with suppress(ConnectionResetError):
        while connection.recv(4096):
            pass
    return True


@pytest.mark.parametrize("kind", SENT)
def test_newcomer_is_answered_beside_more_connections_than_there_is_room_for(port, cleanup, kind):
    oldest, *_ = crowd(cleanup, port, [SENT[kind]] * 80)
    assert answers(port)
    assert is_ended(oldest)


@pytest.mark.parametrize("kind", SENT)
def test_client_that_does_not_do_its_part_is_dropped(port, cleanup, kind, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.1)
    assert is_ended(*crowd(cleanup, port, [SENT[kind]]))


def test_half_sent_bodies_hold_only_so_much_memory(port, cleanup, monkeypatch):
    monkeypatch.setattr(connections, "MAX_HELD_BYTES", 1000)
    oldest, *_ = crowd(cleanup, port, [SENT["half a body"]] * 30)
    assert is_ended(oldest)
    assert answers(port)


def test_long_polls_hold_no_thread_and_leave_when_their_clients_hang_up(port, cleanup, file_board):
    def waiters():
        return len(waiting._waiting.get(file_board.board, []))

    kept, *others = crowd(cleanup, port, [long_poll(file_board.member("bob").key)] * 30)
    eventually(lambda: waiters() == 30, 20)
    assert answers(port)
    for connection in others:
        connection.close()
    eventually(lambda: waiters() == 1, 10)
    file_board.operator.say("At last", to=["bob"])
    with kept.makefile("rb") as answer:
        assert b" 200 " in answer.readline()
        eventually(lambda: b"At last" in answer.read1())


def test_client_that_closes_its_own_half_is_answered(port, cleanup):
    [connection] = crowd(cleanup, port, [b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"])
    connection.shutdown(socket.SHUT_WR)
    with connection.makefile("rb") as answer:
        assert b'"ok":true' in answer.read()
