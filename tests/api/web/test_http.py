import json

import pytest

from tests.support.boards import ACCEPTANCE, Refused, refused

TASK = json.dumps({"title": "Hi", "acceptance": ACCEPTANCE})


@pytest.fixture
def board(file_board):
    return file_board


def error_of(response):
    assert response.headers["Content-Type"] == "application/json"
    assert response.json()["docs"] == "http://127.0.0.1/skill.md#errors"
    return response.status_code, Refused(response).code


@pytest.mark.parametrize("content_type", ["", "application/x-www-form-urlencoded", "text/plain"])
def test_body_is_json_whatever_its_content_type(ada, content_type):
    headers = {"Content-Type": content_type}
    assert ada.request("POST", "/v1/tasks", headers, content=TASK).status_code == 201


@pytest.mark.parametrize(
    "body",
    [
        b"null",
        b"[]",
        b"1",
        b"{",
        b"\xff\xfe\xfd",
        b'{"priority": NaN}',
        b"[" * 100_000,
        b"9" * 5000,
    ],
    ids=lambda body: repr(body[:8]),
)
def test_body_that_is_not_a_json_object_is_refused_as_the_body(ada, body):
    response = ada.request("POST", "/v1/tasks", content=body)
    assert error_of(response) == (400, "INVALID_BODY")
    assert "body" in response.json()["error"]["message"]


def test_body_past_one_mebibyte_is_refused(ada):
    for padding in 2**20, 3 * 2**20:
        response = ada.request("POST", "/v1/tasks", content=TASK + " " * padding)
        assert error_of(response) == (413, "TOO_LONG")


def test_routing_errors_have_the_envelope(ada):
    missing = ada.request("GET", "/v1/task")
    assert error_of(missing) == (404, "NOT_FOUND")
    assert "`/v1/tasks`" in missing.json()["error"]["message"]
    for method, path, allow in [
        ("DELETE", "/v1/tasks", "GET, HEAD, POST"),
        ("GET", "/v1/tasks/next", "POST"),
        ("OPTIONS", "/healthz", "GET, HEAD"),
    ]:
        response = ada.request(method, path)
        assert (*error_of(response), response.headers["Allow"]) == (
            405,
            "METHOD_NOT_ALLOWED",
            allow,
        )


def test_crash_has_the_envelope_and_leaks_nothing(board, ada, monkeypatch, capsys):
    monkeypatch.setattr(board.board, "now", lambda: {}["a secret"])
    response = ada.request("GET", "/v1/me")
    assert error_of(response) == (500, "INTERNAL")
    assert response.headers["X-Request-Id"] in response.text
    logged = capsys.readouterr().err
    assert "KeyError" in logged
    assert "a secret" not in response.text + logged


def test_protocol_header_is_optional_and_makes_unknown_fields_harmless(ada):
    with refused("PROTOCOL_REQUIRED"):
        ada.get("/v1/me", headers={"X-Agent-Protocol": "agent-board/2"})
    assert ada.add(colour="red", headers={"X-Agent-Protocol": "agent-board/1"})


def test_browser_is_blocked_under_v1_only(ada):
    browser = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
    assert error_of(ada.request("GET", "/v1/tasks", browser)) == (403, "BROWSER_BLOCKED")
    assert ada.request("GET", "/skill.md", browser).status_code == 200
    assert ada.request("GET", "/v1/tasks", {"Accept": "text/html;q=0, */*"}).status_code == 200


def test_fields_in_the_wrong_place_are_not_silently_ignored(ada):
    task = ada.add()
    for method, path, body in [
        ("POST", "/v1/tasks/next?project=web", {}),
        ("GET", "/v1/tasks?label=a&label=b", None),
        ("POST", f"/v1/tasks/{task}/claim", {"task": 2}),
    ]:
        assert error_of(ada.request(method, path, json=body)) == (400, "INVALID_BODY")


def test_loopback_board_refuses_foreign_hosts_and_origins(open_board, tmp_path):
    board = open_board(str(tmp_path / "b.db"), loopback=True, public_url="https://board.test")
    for status, headers in [
        (200, {"Host": "localhost:8765", "Origin": "http://localhost:8765"}),
        (200, {"Host": "[::1]:8765"}),
        (200, {"Host": "board.test", "Sec-Fetch-Site": "cross-site"}),
        (403, {"Host": "rebound.test"}),
        (403, {"Host": "127.0.0.1.rebound.test"}),
        (403, {"Origin": "https://other.test"}),
        (403, {"Origin": "http://127.0.0.1:3000"}),
        (403, {"Origin": "null"}),
        (403, {"Sec-Fetch-Site": "cross-site"}),
    ]:
        assert board.visitor().request("GET", "/v1/inbox", headers).status_code == status, headers


def test_forwarded_address_counts_only_behind_a_declared_proxy(open_board, tmp_path):
    board = open_board(str(tmp_path / "b.db"), trusted_proxies=1, inbox_visitor_notes=1)

    def leave(forwarded):
        path = f"/v1/inbox?text=From {forwarded}"
        return board.visitor().request("GET", path, {"X-Forwarded-For": forwarded})

    statuses = [leave(each).status_code for each in ("192.0.2.1", "192.0.2.2", "forged, 192.0.2.1")]
    assert statuses == [200, 200, 429]
