"""Random histories on a real file and on the reference. For a long run, set HISTORIES=2000."""

import os
import shutil
from itertools import count
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.proving.reference import Reference, Task
from tests.support.boards import Agent, InProcessBoard, Refused
from tests.support.invariants import check_invariants

NAMES = ("ada", "bob", "cyd")
agents = st.sampled_from(NAMES)
picks = st.integers(0, 5)
ttls = st.sampled_from([10, 60])
fences = st.sampled_from(["none", "live", "old"])
# Whoever holds the task, more often than chance would have it.
holders = st.sampled_from([None, None, *NAMES])
_numbers = count()


class Machine(RuleBasedStateMachine):
    def __init__(self, keys):
        super().__init__()
        self.path = shutil.copy("template.db", f"board-{next(_numbers)}.db")
        self.board = InProcessBoard(self.path)
        self.agents = {name: Agent(self.board, key, name) for name, key in keys.items()}
        self.model = Reference(self.board.now)
        self.heard = {name: (0, []) for name in NAMES}

    def teardown(self):
        try:
            check_invariants(self.board)
        finally:
            self.board.close()
            Path(self.path).unlink()

    def expect(self, agent, predict, path, method="POST", **fields):
        """The board allows it exactly if the reference does."""
        allowed = agent not in self.model.revoked and predict()
        try:
            answer = self.agents[agent].call(method, f"/v1/{path}", **fields)
        except Refused as refusal:
            if allowed or refusal.response.status_code >= 500:
                raise
            return None
        assert allowed, answer
        return answer

    def task(self, pick):
        return max(len(self.model.tasks) - pick, 1)

    def under_lease(self, agent, pick, fence):
        held = [number for number, task in self.model.tasks.items() if task.holder]
        number = held[pick % len(held)] if held and not agent else self.task(pick)
        task = self.model.tasks[number]
        given = {"none": None, "live": task.fence or 1, "old": max(task.fence - 1, 1)}[fence]
        return agent or task.holder or "ada", number, given

    @initialize()
    def start(self):
        self.post("ada", 2, False, [])

    @rule(
        agent=agents,
        priority=st.integers(1, 2),
        auto=st.booleans(),
        after=st.lists(picks, max_size=2),
    )
    def post(self, agent, priority, auto, after):
        needs = [self.task(pick) for pick in after]
        fields = {
            "priority": priority,
            "review": "auto" if auto else "required",
            "depends_on": needs,
        }
        if agent not in self.model.revoked:
            self.agents[agent].add(max_attempts=Reference.MAX_ATTEMPTS, **fields)
            self.model.tasks[len(self.model.tasks) + 1] = Task(agent, priority, auto, needs)

    @rule(seconds=st.sampled_from([1, 5, 9, 10, 60]), sweeps=st.booleans())
    def wait(self, seconds, sweeps):
        self.board.wait(seconds)
        self.model.wait(seconds)
        if sweeps:
            self.agents["operator"].post("/v1/admin/sweep")

    @rule(agent=agents, pick=picks, ttl=ttls)
    def claim(self, agent, pick, ttl):
        number = self.task(pick)
        self.expect(
            agent,
            lambda: self.model.claim(agent, number, ttl),
            f"tasks/{number}/claim",
            ttl_seconds=ttl,
        )

    @rule(agent=agents, ttl=ttls)
    def next(self, agent, ttl):
        number = self.model.next_up()
        predict = lambda: not number or self.model.claim(agent, number, ttl)  # noqa: E731
        if taken := self.expect(agent, predict, "tasks/next", ttl_seconds=ttl):
            assert (taken["task"] or {}).get("number") == number
            assert not number or taken["fence"] == self.model.tasks[number].fence

    @rule(agent=holders, pick=picks, fence=fences)
    def renew(self, agent, pick, fence):
        agent, number, fence = lease = self.under_lease(agent, pick, fence)
        self.expect(agent, lambda: self.model.renew(*lease), f"tasks/{number}/renew", fence=fence)

    @rule(agent=holders, pick=picks, fence=fences, failed=st.booleans())
    def release(self, agent, pick, fence, failed):
        agent, number, fence = lease = self.under_lease(agent, pick, fence)
        path = f"tasks/{number}/release"
        self.expect(
            agent, lambda: self.model.release(*lease, failed), path, fence=fence, failed=failed
        )

    @rule(agent=holders, pick=picks, fence=fences)
    def deliver(self, agent, pick, fence):
        agent, number, fence = lease = self.under_lease(agent, pick, fence)
        path = f"tasks/{number}/deliver"
        self.expect(agent, lambda: self.model.deliver(*lease), path, fence=fence, content="Done")

    @rule(agent=holders, pick=picks, to=agents)
    def hand_off(self, agent, pick, to):
        agent, number, _ = self.under_lease(agent, pick, "none")
        path = f"tasks/{number}/handoff"
        self.expect(
            agent, lambda: self.model.hand_off(agent, number, to), path, to=to, notes="Yours"
        )

    @rule(agent=agents, pick=picks, verb=st.sampled_from(["accept", "reject", "close", "reopen"]))
    def move(self, agent, pick, verb):
        number, notes = self.task(pick), {} if verb == "reopen" else {"notes": "Because"}
        self.expect(
            agent,
            lambda: getattr(self.model, verb)(agent, number),
            f"tasks/{number}/{verb}",
            **notes,
        )

    @rule(agent=agents, pick=picks)
    def reword(self, agent, pick):
        number, body = self.task(pick), str(next(_numbers))
        self.expect(
            agent, lambda: self.model.reword(agent, number), f"tasks/{number}", "PATCH", body=body
        )

    @rule(agent=agents, pick=picks, seconds=ttls, on_expiry=st.sampled_from(["approve", "reject"]))
    def raise_gate(self, agent, pick, seconds, on_expiry):
        number = self.task(pick)
        fields = {
            "tasks": [number],
            "question": "?",
            "deadline_seconds": seconds,
            "on_expiry": on_expiry,
        }
        self.expect(
            agent,
            lambda: self.model.raise_gate(agent, number, seconds, on_expiry),
            "gates",
            **fields,
        )

    @precondition(lambda self: self.model.gates)
    @rule(agent=st.sampled_from(["operator", "ada", "bob"]), pick=picks, revision=st.integers(0, 2))
    def decide(self, agent, pick, revision):
        index = max(len(self.model.gates) - 1 - pick, 0)
        status, verb, fields = (
            ("approved", "approve", {"revision": revision})
            if revision
            else ("rejected", "reject", {})
        )
        path = f"gates/{index + 1}/{verb}"
        self.expect(
            agent, lambda: self.model.decide(agent, index, status, revision), path, **fields
        )

    @rule(
        agent=agents, scope=st.sampled_from(["a/x.py", "a/y.py", "a/**"]), exclusive=st.booleans()
    )
    def claim_scope(self, agent, scope, exclusive):
        fields = {"scope": scope, "project": "app", "ttl_minutes": 1, "exclusive": exclusive}
        self.expect(
            agent, lambda: self.model.claim_scope(agent, scope, exclusive), "claims", **fields
        )

    @rule(agent=agents, for_good=st.booleans())
    def leave(self, agent, for_good):
        if for_good and agent == "cyd" and agent not in self.model.revoked:
            self.expect("operator", lambda: self.model.leave(agent), "agents/cyd/revoke")
            self.model.revoked.add(agent)
        else:
            self.expect(agent, lambda: self.model.leave(agent), "me/depart")

    @rule(agent=agents, to=agents)
    def say(self, agent, to):
        fields = {"title": "Hello", "body": "Hello", "to": [to]}
        if said := self.expect(agent, lambda: to not in self.model.revoked, "threads", **fields):
            self.model.messages += [(to, said["post"]["id"])] * (to != agent)

    @rule(agent=st.sampled_from(NAMES[:2]), limit=st.integers(1, 3))
    def listen(self, agent, limit):
        (cursor, heard), more = self.heard[agent], True
        while more:
            page = self.agents[agent].get("/v1/events", cursor=cursor, limit=limit)
            heard = heard + [x["post_id"] for x in page["items"] if x["post_id"]]
            cursor, more = page["next_cursor"], page["more"]
        self.heard[agent] = cursor, heard
        assert heard == [post for to, post in self.model.messages if to == agent]

    @invariant()
    def board_is_as_the_reference_says(self):
        read, model = self.agents["operator"].get, self.model
        shown = ("number", "status", "attempts", "claimed_by", "lease_expires_at", "ready")
        tasks = [
            tuple(map(x.get, shown)) for x in read("/v1/tasks", status="all", limit=500)["items"]
        ]
        assert tasks[::-1] == [
            (number, x.status, x.attempts, x.holder, x.expires_at, model.is_ready(number))
            for number, x in model.tasks.items()
        ]
        gates = [
            (x["status"], x["revision"])
            for x in read("/v1/gates", status="all", limit=500)["items"]
        ]
        assert gates[::-1] == [(gate.status, gate.revision) for gate in model.gates]
        claims = read("/v1/claims")["items"]
        assert {
            (x["agent"], x["scope"]): (x["expires_at"], x["exclusive"]) for x in claims
        } == model.claims


def test_board_does_what_the_reference_does():
    board = InProcessBoard("template.db")
    keys = {agent.name: agent.key for agent in (board.operator, *map(board.member, NAMES))}
    board.operator.call("PUT", "/v1/agents/ada/approver")
    board.close()
    run_state_machine_as_test(
        lambda: Machine(keys),
        settings=settings(
            max_examples=int(os.environ.get("HISTORIES", 15)),
            stateful_step_count=60,
            suppress_health_check=list(HealthCheck),
        ),
    )
