"""The handlers, given events in the shapes that AWS documents."""

import asyncio
import base64
import json
from contextlib import closing

import pytest

from tallyboard.core.kernel.board import Board
from tallyboard.core.settings import Settings
from tallyboard.core.store.batch import Batch
from tallyboard.core.store.schema import migrate, state
from tallyboard_functions import api, inbox, sweep
from tests.support.boards import ACCEPTANCE, OPERATOR_KEY, SECRET

HOST = "abcdefg.lambda-url.us-east-1.on.aws"
OPERATOR = {"authorization": f"Bearer {OPERATOR_KEY}"}
SCHEDULED = {
    "version": "0",
    "id": "6f1b1c9e-0000-4000-8000-000000000000",
    "detail-type": "Scheduled Event",
    "source": "aws.events",
    "account": "123456789012",
    "time": "2026-01-01T00:00:00Z",
    "region": "us-east-1",
    "resources": ["arn:aws:events:us-east-1:123456789012:rule/sweep"],
    "detail": {},
}


def event(method, target, body=None, headers=None, address="198.51.100.7"):
    path, _, query = target.partition("?")
    found = {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": query,
        "headers": {"host": HOST, "x-forwarded-proto": "https", "x-forwarded-port": "443"}
        | (headers or {}),
        "requestContext": {
            "accountId": "anonymous",
            "apiId": "abcdefg",
            "domainName": HOST,
            "domainPrefix": "abcdefg",
            "http": {"method": method, "path": path, "protocol": "HTTP/1.1", "sourceIp": address},
            "requestId": "c6af9ac6-7b61-11e6-9a41-93e8deadbeef",
            "routeKey": "$default",
            "stage": "$default",
            "timeEpoch": 1767225600000,
        },
        "isBase64Encoded": body is not None,
    }
    if body is not None:  # As curl's default content type arrives, and with no Content-Length.
        found["body"] = base64.b64encode(json.dumps(body, ensure_ascii=False).encode()).decode()
    return found


def invoke(function, *request, **options):
    response = function.handler(event(*request, **options), None)
    return response["statusCode"], json.loads(response["body"])


@pytest.fixture
def cold(database, monkeypatch):
    """Functions that have yet to start, on a database that has yet to be migrated."""
    settings = {"DB": database, "OPERATOR_KEY": OPERATOR_KEY, "SECRET": SECRET}
    for name, value in (settings | {"INBOX_VISITOR_NOTES": "1"}).items():
        monkeypatch.setenv(f"TALLY_{name}", value)
    opened, real_open = [], Board.open
    monkeypatch.setattr(Board, "open", lambda s: opened.append(real_open(s)) or opened[-1])
    yield
    for function in api.handler, inbox.handler, sweep:
        function.warm.cache_clear()
    for board in opened:
        board.close()


@pytest.fixture
def deployed(cold):
    migrate(Board.open(Settings.load()).store)


def test_api_takes_a_task_from_posting_to_delivery(deployed):
    task = {"title": "Déjà vu 🎉", "acceptance": ACCEPTANCE}
    status, posted = invoke(api, "POST", "/v1/tasks", task, OPERATOR)
    assert (status, posted["title"]) == (201, task["title"])
    asyncio.run(asyncio.sleep(0))  # Which leaves the thread with no event loop.
    assert invoke(api, "POST", "/v1/tasks/next", headers=OPERATOR)[1]["fence"] == 1
    _, delivered = invoke(api, "POST", "/v1/tasks/1/deliver", {"content": "done"}, OPERATOR)
    path = f"/v1/artifacts/{delivered['content_sha256']}"
    raw = api.handler(
        event("GET", path, None, OPERATOR | {"accept": "application/octet-stream"}), 0
    )
    assert (raw["isBase64Encoded"], base64.b64decode(raw["body"])) == (True, b"done")


def test_api_also_answers_the_documents_and_the_inbox(deployed):
    for path in "/", "/skill.md", "/llms.txt", "/openapi.json":
        response = api.handler(event("GET", path), None)
        assert (response["statusCode"], response["isBase64Encoded"]) == (200, False)
        assert f"https://{HOST}" in response["body"]
    assert invoke(api, "GET", "/v1/inbox?text=Hello")[1]["wrote"]


def test_inbox_function_has_only_the_inbox_and_trusts_only_the_events_address(deployed):
    _, left = invoke(inbox, "GET", "/v1/inbox?text=caf%C3%A9+%26+more")
    assert left["yours"][0]["text"] == "café & more"
    assert left["check_url"].startswith(f"https://{HOST}/v1/inbox?token=")
    forged = {"x-forwarded-for": "192.0.2.1"}
    assert invoke(inbox, "GET", "/v1/inbox?text=again", headers=forged)[0] == 429
    assert invoke(inbox, "GET", "/v1/inbox?text=again", address="192.0.2.1")[0] == 200
    assert invoke(inbox, "GET", "/v1/tasks", headers=OPERATOR)[0] == 404


def test_schedule_runs_the_sweep_and_a_failed_job_fails_the_invocation(deployed):
    assert "seal" in [run["job"] for run in sweep.handler(SCHEDULED, None)["jobs"]]
    damage = Batch()
    damage.run("DELETE FROM job_run")
    damage.run("DROP TABLE note")
    Board.open(Settings.load()).store.execute(damage)
    with pytest.raises(sweep.JobsFailed, match=r"^notes$"):
        sweep.handler(SCHEDULED, None)


def test_functions_never_migrate(cold):
    status, answer = invoke(api, "GET", "/v1/me", headers=OPERATOR)
    assert status == 503
    assert "tally migrate" in answer["error"]["message"]
    with closing(Board.open(Settings.load())) as board:
        assert state(board.store) == (0, 0)
