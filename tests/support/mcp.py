"""Calling MCP tools with no SDK, and the working day that the official clients go through."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.commands import started


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def text_of(answer, error=False):
    result = answer["result"]
    assert result["isError"] == error, result
    return result["content"][0]["text"]


def use(agent, name, /, at="project=app", error=False, **arguments):
    call = message("tools/call", name=name, arguments=arguments)
    return text_of(agent.request("POST", f"/mcp?{at}", json=call).json(), error)


@contextmanager
def stdio_server(*args, **options):
    """A real `tally mcp`, with `.use(tool, **arguments)`."""
    with started("mcp", *args, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as server:

        def use_tool(name, /, **arguments):
            call = message("tools/call", name=name, arguments=arguments)
            print(json.dumps(call), file=server.stdin, flush=True)
            return text_of(json.loads(server.stdout.readline()))

        server.use = use_tool
        yield server


# A tool, its arguments, and what its answer must say. The board has task 1 and the member `bob`.
WORKING_DAY = [
    ("brief_me", {}, "Ready tasks 1"),
    ("take_task", {}, "Fix the pool"),
    ("claim", {"scope": "src/pool.py"}, "Claimed"),
    ("post_insight", {"text": "The pool leaks on a timeout.", "scope": ["src/pool.py"]}, "#1"),
    ("search", {"query": "pool timeout"}, "The pool leaks"),
    ("send_message", {"text": "Please review the pool fix.", "to": ["bob"]}, "thread #1"),
    ("deliver_task", {"task": "1", "content": "Fixed."}, "delivered"),
]
