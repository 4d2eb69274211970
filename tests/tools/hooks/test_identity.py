import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tallyboard import Client
from tests.support.boards import ACCEPTANCE
from tests.support.commands import TALLY, eventually, new_repository, tally, tally_json
from tests.support.mcp import message, stdio_server, text_of


class CodingAgent(subprocess.Popen):
    def __init__(self, session_id):
        script = Path(__file__).with_name("coding_agent.py")
        super().__init__([sys.executable, script, *TALLY, "mcp"], stdin=-1, stdout=-1, text=True)
        self.event = json.dumps({"session_id": session_id, "cwd": "."})

    def ask(self, order):
        print(json.dumps(order), file=self.stdin, flush=True)
        return json.loads(self.stdout.readline())

    def shell(self, words):
        return self.ask([f"{shlex.join(TALLY)} {words}; true", self.event])

    def use(self, name, **arguments):
        return text_of(self.ask(message("tools/call", name=name, arguments=arguments)))

    def names(self):
        """Who its hook, its tools and its shell each say that it is."""
        said = self.shell("hook session-start"), self.use("brief_me")
        in_shell = json.loads(self.shell("agent me --format json"))["name"]
        return {in_shell, *(re.search(r"You are ([\w-]+)", text)[1] for text in said)}


@pytest.fixture
def user(cleanup, tmp_path, monkeypatch):
    monkeypatch.chdir(new_repository(tmp_path / "app"))
    user = cleanup.enter_context(Client())
    user.post_task(title="Work", acceptance=ACCEPTANCE, project="app")
    return user


def test_two_agents_in_one_checkout_are_two_identities_and_each_resumes_as_itself(user):
    with CodingAgent("one") as one, CodingAgent("two") as two:
        [first], [second] = one.names(), two.names()
        assert first != second
        one.use("take_task")
        assert user.get_task(task=1).task.claimed_by == first
        assert tally_json("agent", "me")["name"] == "local"
    assert [agent.name for agent in user.list_agents().items] == ["local", "operator"]
    assert (user.get_task(task=1).task.ready, user.get_task(task=1).task.attempts) == (True, 0)
    with CodingAgent("one") as resumed:
        assert resumed.names() == {first}


def test_two_servers_of_one_host_are_two_identities_and_a_signal_ends_each(user):
    with stdio_server() as one, stdio_server() as two:
        assert one.use("brief_me").split()[2] != two.use("brief_me").split()[2]
        one.use("claim", scope=str(Path("src/a.py").absolute()))
        assert '"src/a.py"' in two.use("who_is_working_on")
    assert user.list_claims().items == []


def test_shell_in_a_session_takes_short_leases_and_is_never_the_operator(user, monkeypatch):
    monkeypatch.setenv("TALLY_SESSION", "night-shift")
    tally("task", "claim", 1)
    [lease] = user.get_task(task=1).leases
    assert (lease.agent, lease.expires_at - lease.claimed_at) == ("night-shift", 1800)
    assert "never acts as the operator" in tally("sweep", code=1).err


def test_server_renews_its_leases_while_it_is_idle(user, monkeypatch):
    from tallyboard.client import mcp_server

    monkeypatch.setattr(mcp_server, "HEARTBEAT_SECONDS", 0.1)
    with mcp_server.ServerSession(user, "agent", None) as own_session:
        first = own_session.client().claim_task(task=1).expires_at
        own_session.keep_alive()
        assert eventually(lambda: user.get_task(task=1).task.lease_expires_at > first)


def test_agent_that_inherits_anothers_variable_is_still_itself(user, monkeypatch):
    monkeypatch.setenv("TALLY_SESSION", "outer::1-1")
    with CodingAgent("inner") as inner:
        assert len(inner.names()) == 1


def test_trying_a_hook_by_hand_does_not_make_the_terminal_an_agent(user):
    tally_ = shlex.join(TALLY)
    typed = f"""echo '{{"session_id": 1}}' | {tally_} hook session-start\n{tally_} agent me\nexit"""
    assert re.search(r"name +local", subprocess.check_output(["sh"], input=typed, text=True))


def test_claim_from_outside_a_repository_is_filed_under_its_project(user):
    with stdio_server(cwd="..") as server:
        server.use("claim", scope="app/a.py")
        assert [(x.project, x.scope) for x in user.list_claims().items] == [("app", "a.py")]
