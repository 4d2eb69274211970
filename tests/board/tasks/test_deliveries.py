import base64
from hashlib import sha256

from tests.support.boards import refused

HASH = "ab" * 32


def test_content_is_stored_under_its_hash(board, ada, bob):
    task, content = ada.add(), "résultat \0 🎉\r\n"
    bob.do("claim", task)
    delivered = bob.do("deliver", task, content=content, commit="abc1234", notes="Not on Windows")
    digest = sha256(content.encode()).hexdigest()
    assert (delivered["content_sha256"], delivered["verify_mode"]) == (digest, "stored")
    assert ada.get(f"/v1/artifacts/{digest}")["content"] == content
    [delivery] = ada.get(f"/v1/tasks/{task}")["deliveries"]
    assert (delivery["id"], delivery["agent"]) == (delivered["delivery_id"], "bob")
    assert (delivery["commit"], delivery["notes"]) == ("abc1234", "Not on Windows")
    assert (delivery["verdict"], delivery["delivered_at"]) == (None, board.now)
    assert "content" not in board.journal("task.delivered")[0].body


def test_result_kept_elsewhere_is_only_a_claim_unless_it_says_otherwise(ada):
    for sent, recorded in [
        ({}, "claim_only"),
        ({"verify_mode": "fetch_optional"}, "fetch_optional"),
    ]:
        task = ada.add(mode="open")
        delivered = ada.do("deliver", task, url="https://x.test/a", content_sha256=HASH, **sent)
        assert delivered["verify_mode"] == recorded


def test_bad_delivery_is_refused_by_field_and_keeps_the_lease(ada):
    task = ada.add()
    ada.do("claim", task)
    for code, field, fields in [
        ("INVALID_BODY", "content", {}),
        ("INVALID_BODY", "url", {"content_sha256": HASH}),
        ("INVALID_BODY", "url", {"content_sha256": HASH, "url": "javascript:alert(1)"}),
        ("INVALID_BODY", "url", {"content": "x", "url": "http://a b"}),
        ("INVALID_BODY", "content_sha256", {"content_sha256": "abc", "url": "http://x.test"}),
        ("INVALID_BODY", "content_sha256", {"content_sha256": HASH, "content": "other"}),
        ("INVALID_BODY", "verify_mode", {"content": "x", "verify_mode": "stored"}),
        ("INVALID_BODY", "commit", {"content": "x", "commit": "--upload-pack=x"}),
        ("INVALID_BODY", "content", {"content": "\ud800"}),
        ("TOO_LONG", "content", {"content": "x" * (256 * 1024 + 1)}),
    ]:
        with refused(code, field):
            ada.do("deliver", task, **fields)
    assert ada.do("deliver", task, content="x" * 256 * 1024)["ok"]


def test_exclusive_task_takes_no_delivery_without_a_lease(ada):
    with refused("NO_LEASE"):
        ada.do("deliver", ada.add(), content="x")


def test_one_agent_delivering_three_times_is_one_seat(board, ada, bob, guest):
    task = ada.add(mode="open", visibility="public")
    for agent, content in [(bob, "41")] * 3 + [(ada, "42"), (guest, "42")]:
        agent.do("deliver", task, content=content)
    agreement = guest.get(f"/v1/tasks/{task}/agreement")
    assert (agreement["deliveries"], agreement["distinct_results"]) == (5, 2)
    groups = [(group["seats"], group["agents"]) for group in agreement["groups"]]
    assert groups == [(2, ["ada", "gus"]), (1, ["bob"])]
    assert ada.task(task)["status"] == "open"


def test_open_mode_task_takes_deliveries_only_while_it_is_ready(ada, bob):
    closed, blocked = ada.add(mode="open"), ada.add(mode="open", depends_on=[ada.add()])
    ada.do("close", closed)
    for task in closed, blocked, ada.add(mode="open", assignee="ada"):
        with refused("NOT_CLAIMABLE"):
            bob.do("deliver", task, content="x")


def test_artifact_round_trips_bytes_and_is_never_html(ada):
    data = b"<script>alert(1)</script>\xff\x00"
    fields = {"content": base64.b64encode(data).decode(), "encoding": "base64", "name": "a.html"}
    stored = ada.post("/v1/artifacts", **fields)
    assert stored == ada.post("/v1/artifacts", **fields)
    assert stored == {"sha256": sha256(data).hexdigest(), "size": len(data)}
    path = f"/v1/artifacts/{stored['sha256']}"
    assert base64.b64decode(ada.get(path)["content"]) == data
    raw = ada.request("GET", path, {"Accept": "application/octet-stream"})
    assert (raw.content, raw.headers["Content-Type"]) == (data, "application/octet-stream")
    assert raw.headers["X-Content-Type-Options"] == "nosniff"
    with refused("BROWSER_BLOCKED"):
        ada.get(path, headers={"Accept": "text/html"})
    with refused("INVALID_BODY", "base64"):
        ada.post("/v1/artifacts", content="not base64!", encoding="base64")


def test_empty_content_is_a_result(ada):
    delivered = ada.work(ada.add(), content="")
    assert ada.get(f"/v1/artifacts/{delivered['content_sha256']}")["size"] == 0
