"""Input past a limit is refused, and is never held in memory whole."""

import json
import resource
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from tallyboard.board.catalog import operations
from tallyboard.core.kernel.identity import Role
from tests.support.boards import Refused
from tests.support.commands import TALLY, serving
from tests.support.examples import EXAMPLES, Scene, send

MEMORY = 2**30
HUGE = 64 * MEMORY  # As a sparse file. Merely reading it to its end would take a minute.


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def past_each_bound(schema):
    """For a field's schema, a value one past each of its upper bounds."""
    for kind in schema.get("anyOf", [schema]):
        if "maxLength" in kind:
            yield "x" * (kind["maxLength"] + 1)
        if "maximum" in kind:
            yield int(kind["maximum"]) + 1
        if "maxItems" in kind:
            yield [f"item-{n}" for n in range(kind["maxItems"] + 1)]


def test_one_past_any_fields_limit_is_refused_by_the_fields_name(file_board):
    tried = 0
    for operation in operations():
        fields = operation.request.model_json_schema()["properties"]
        cases = [(name, value) for name in fields for value in past_each_bound(fields[name])]
        scene = Scene(file_board, max(Role.MEMBER, operation.role)) if cases else None
        example = EXAMPLES[operation.name](scene) if cases else {}
        before = file_board.sql("SELECT max(seq) FROM journal")
        for name, value in cases:
            with pytest.raises(Refused) as caught:
                send(scene.caller, operation, example | {name: value})
            assert caught.value.code in ("INVALID_BODY", "TOO_LONG"), (operation.name, name)
            assert f"`{name}" in caught.value.message, (operation.name, caught.value.message)
            tried += 1
        assert file_board.sql("SELECT max(seq) FROM journal") == before
    assert tried > len(operations())


@pytest.mark.parametrize(
    ("command", "file", "limit"),
    [
        ("plan create plan.json", "plan.json", "1,048,576 bytes"),
        ("campaign declare campaign.json", "campaign.json", "1,048,576 bytes"),
        ("route Hello", "home/roster.toml", "1,048,576 bytes"),
        ("runtime inspect", "home/runtime.toml", "1,048,576 bytes"),
        ("status", "home/config.toml", "1,048,576 bytes"),
        ("receipt verify receipt.json --key a+b+c", "receipt.json", "8,388,608 bytes"),
        ("import beads issues.jsonl", "issues.jsonl", "200 MiB"),
        ("memory import notes.md", "notes.md", "200 MiB"),
        ("artifact put -", "input", "768,000 bytes"),
        ("prose check", "input", "1,000,000 characters"),
        ("post 1 -", "input", "1,048,576 bytes"),
        ("submit - --cmd cat", "input", "1,048,576 bytes"),
    ],
)
def test_huge_file_is_refused_under_a_memory_cap(command, file, limit):
    Path("home").mkdir()
    with Path(file).open("wb+") as huge:
        huge.truncate(HUGE)
        done = subprocess.run(
            [*TALLY, *command.split()],
            stdin=huge,
            capture_output=True,
            text=True,
            preexec_fn=cap_memory,
        )
    Path(file).unlink()
    assert done.returncode == 1
    assert limit in done.stderr
    assert "[TOO_LONG]" in done.stderr


@pytest.mark.parametrize("path", ["/v1/agents", "/mcp"])
@pytest.mark.parametrize(
    "framing",
    [f"Content-Length: {HUGE}\r\n\r\n", f"Transfer-Encoding: chunked\r\n\r\n{HUGE:x}\r\n"],
    ids=["sized", "chunked"],
)
def test_huge_request_is_refused_before_it_ends_and_the_server_goes_on(path, framing):
    with serving("--quiet", preexec_fn=cap_memory) as server:
        place, key = urlsplit(server.url), Path("home/operator.key").read_text().strip()
        head = f"POST {path} HTTP/1.1\r\nHost: {place.netloc}\r\nAuthorization: Bearer {key}\r\n"
        with socket.create_connection((place.hostname, place.port), timeout=30) as connection:
            connection.sendall((head + framing).encode())
            if "chunked" in framing:
                connection.sendall(b" " * (2**21 + 2**17))
            answer = connection.recv(4096)
            while not answer.endswith(b"}"):
                answer += connection.recv(4096)
        error = json.loads(answer.partition(b"\r\n\r\n")[2])["error"]
        assert "bytes" in error["message"]
        assert httpx.get(f"{server.url}/healthz", trust_env=False).json()["ok"]
