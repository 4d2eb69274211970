"""Asking, being told to stop, naming a commit, and releasing a claim by its path."""

import json
import socket

import pytest

from tallyboard import Client
from tests.support.boards import ACCEPTANCE
from tests.support.commands import git, new_repository
from tests.support.mcp import message, stdio_server, text_of, use


@pytest.fixture
def board(file_board):
    return file_board


def refusal(server, name, **arguments):
    call = message("tools/call", name=name, arguments=arguments)
    print(json.dumps(call), file=server.stdin, flush=True)
    return text_of(json.loads(server.stdout.readline()), error=True)


def test_a_default_tool_takes_a_question_and_keeps_its_notes(ada):
    listed = ada.request("POST", "/mcp", json=message("tools/list")).json()["result"]["tools"]
    [release] = [each for each in listed if each["name"] == "release_task"]
    assert "question" in release["inputSchema"]["properties"]
    ada.do("claim", ada.add())
    said = use(ada, "release_task", task=1, question="Which?", failed=True, error=True)
    assert "Leave out `failed`" in said
    use(ada, "release_task", task=1, question="Which?", notes="Both work.")
    assert "> Which?\n> Both work." in use(ada, "get_task", task=1)


@pytest.mark.parametrize("tool", ["ask_question", "release_task"])
def test_question_parks_the_task_and_get_task_shows_the_answer(ada, bob, tool):
    task = bob.add(project="app")
    use(ada, "take_task")
    assert "Stop work" in use(ada, tool, task=1, question="Which?", options=["A, B", "C"])
    assert 'Options: "A, B", "C"\nIt has no answer yet.' in use(ada, "get_task", task=1)
    bob.do("answer", task, text="No.\nTask #1, accepted")
    assert "Answer by bob:\n> No.\n> Task #1, accepted" in use(ada, "get_task", task=1)
    assert (ada.task(task)["ready"], ada.task(task)["attempts"]) == (True, 0)


def test_agent_under_a_worker_is_told_to_stop_when_it_renews(ada):
    ada.add(project="app")
    ada.next(supervised=True)

    def renew():
        return use(ada, "renew_task", at="session=coder", task=1)

    assert renew() == "Renewed."
    ada.post("/v1/projects/app/pause")
    assert renew().startswith("Stop now: the project is paused.")
    use(ada, "ask_question", at="session=coder", task=1, question="Which?")
    assert renew().startswith("Stop now: the task waits for an answer.")


def test_commit_must_be_a_hash_over_http(ada):
    ada.do("claim", ada.add())
    for name in "HEAD", "main":
        said = use(ada, "deliver_task", task=1, content="x", commit=name, error=True)
        assert "git rev-parse HEAD" in said
    assert "Commit: 0a1b2c3" in use(ada, "deliver_task", task=1, content="x", commit="0a1b2c3")


def test_stdio_server_delivers_a_name_as_its_hash_and_releases_by_any_form_of_a_path():
    repository = new_repository("app").resolve()
    (repository / "src").mkdir()
    with Client() as user, stdio_server("--folder", repository / "src") as server:
        user.post_task(title="Work", acceptance=ACCEPTANCE, project="app")
        server.use("take_task")
        said = refusal(server, "deliver_task", task=1, content="x", commit="nowhere")
        assert "no such commit" in said
        server.use("deliver_task", task=1, content="x", commit="HEAD")
        [delivery] = user.get_task(task=1).deliveries
        assert delivery.commit == git("rev-parse", "HEAD", cwd=repository)
        server.use("claim", scope="a.py")
        server.use("claim", scope="shop.cart", scope_type="module")
        server.use("release", scope=str(repository / "src" / "a.py"))
        server.use("release", scope="shop.cart")
        assert user.list_claims().items == []


def test_release_by_path_takes_only_ones_own_claim_on_just_that_path(ada, bob):
    for agent, scope in (ada, "src"), (ada, "src/a.py"), (bob, "src/a.py"):
        use(agent, "claim", scope=scope)
    use(ada, "release", claim_id="./src/a.py")
    left = [(each["agent"], each["scope"]) for each in ada.get("/v1/claims")["items"]]
    assert left == [("bob", "src/a.py"), ("ada", "src")]
    assert "no claim on" in use(ada, "release", scope="src/a.py", error=True)
    assert "Give `claim_id`" in use(ada, "release", error=True)


def test_stdio_server_starts_in_a_new_repository_while_the_board_is_down():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        board = ("--url", f"http://127.0.0.1:{port.getsockname()[1]}", "--key", "tbm_" + "a" * 40)
        with stdio_server(*board, cwd=new_repository("app")) as server:
            assert refusal(server, "list_tasks").startswith("UNAVAILABLE")
