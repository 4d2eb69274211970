"""The board's rules in plain Python. A method does a thing, and says whether it was allowed."""

from dataclasses import dataclass, field


@dataclass
class Gate:
    task: int
    requester: str
    deadline: float
    on_expiry: str
    status: str = "pending"
    revision: int = 1
    stands: bool = True


@dataclass
class Task:
    author: str
    priority: int
    auto: bool
    depends_on: list
    status: str = "open"
    attempts: int = 0
    wake_at: int = 0
    fence: int = 0
    holder: str | None = None
    expires_at: int | None = None
    ttl: int = 0
    deliverer: str | None = None


@dataclass
class Reference:
    now: int
    tasks: dict = field(default_factory=dict)
    gates: list = field(default_factory=list)
    claims: dict = field(default_factory=dict)
    messages: list = field(default_factory=list)
    revoked: set = field(default_factory=set)

    MAX_ATTEMPTS = 2

    def wait(self, seconds):
        self.now += seconds
        for task in self.tasks.values():
            if task.holder and task.expires_at <= self.now:
                self._fail(task, task.expires_at)
        for gate in self.gates:
            if gate.status == "pending" and gate.deadline <= self.now:
                gate.status = {"approve": "approved", "reject": "rejected"}[gate.on_expiry]
        self.claims = {key: each for key, each in self.claims.items() if each[0] > self.now}

    def _become(self, task, status):
        task.status, task.holder, task.expires_at = status, None, None

    def _fail(self, task, at):
        task.wake_at = at + 5 * 2**task.attempts
        task.attempts += 1
        self._become(task, "failed" if task.attempts >= self.MAX_ATTEMPTS else "open")

    def _gates_on(self, number):
        return [gate for gate in self.gates if gate.task == number and gate.stands]

    def is_held(self, number):
        return any(gate.status != "approved" for gate in self._gates_on(number))

    def is_ready(self, number):
        task = self.tasks[number]
        is_unblocked = all(self.tasks[other].status == "accepted" for other in task.depends_on)
        return task.status == "open" and is_unblocked and not self.is_held(number)

    def holds(self, agent, number, fence):
        return self.tasks[number].holder == agent and fence in (None, self.tasks[number].fence)

    def next_up(self):
        ready = [
            n for n, task in self.tasks.items() if self.is_ready(n) and task.wake_at <= self.now
        ]
        return min(ready, key=lambda number: (self.tasks[number].priority, number), default=None)

    def claim(self, agent, number, ttl):
        if allowed := self.is_ready(number):
            self.tasks[number].status = "claimed"
            self._grant(self.tasks[number], agent, ttl)
        return allowed

    def _grant(self, task, agent, ttl):
        task.holder, task.ttl, task.expires_at = agent, ttl, self.now + ttl
        task.fence += 1

    def renew(self, agent, number, fence):
        if allowed := self.holds(agent, number, fence):
            self.tasks[number].expires_at = self.now + self.tasks[number].ttl
        return allowed

    def release(self, agent, number, fence, failed):
        task = self.tasks[number]
        if allowed := self.holds(agent, number, fence):
            self._fail(task, self.now) if failed else self._become(task, "open")
        return allowed

    def hand_off(self, agent, number, to):
        if allowed := self.holds(agent, number, None) and to not in (agent, *self.revoked):
            self._grant(self.tasks[number], to, 48 * 3600)
        return allowed

    def deliver(self, agent, number, fence):
        task = self.tasks[number]
        if allowed := self.holds(agent, number, fence) and not self.is_held(number):
            self._become(task, "accepted" if task.auto else "delivered")
            task.deliverer = agent
            if all(other.holder != agent for other in self.tasks.values()):
                self.claims = {k: x for k, x in self.claims.items() if k[0] != agent or not x[1]}
        return allowed

    def accept(self, agent, number):
        task = self.tasks[number]
        worker = task.deliverer if task.status == "delivered" else task.holder
        may = agent != worker or agent == task.author
        if (
            allowed := may
            and task.status not in ("accepted", "closed")
            and not self.is_held(number)
        ):
            self._become(task, "accepted")
        return allowed

    def reject(self, agent, number):
        if allowed := self.tasks[number].status == "delivered":
            self._fail(self.tasks[number], self.now)
        return allowed

    def close(self, agent, number):
        allowed = self.tasks[number].status != "closed"
        self._become(self.tasks[number], "closed")
        return allowed

    def reopen(self, agent, number):
        task = self.tasks[number]
        if allowed := task.status in ("failed", "accepted", "closed"):
            task.status, task.attempts, task.wake_at = "open", 0, 0
        return allowed

    def reword(self, agent, number):
        gates = self._gates_on(number)
        for gate in gates:
            if gate.status == "pending":
                gate.revision, gate.on_expiry = gate.revision + 1, "reject"
            gate.stands = gate.status != "approved"
        if any(gate.status == "approved" for gate in gates):
            self.gates.append(Gate(number, agent, float("inf"), "reject"))
        return True

    def raise_gate(self, agent, number, seconds, on_expiry):
        if allowed := self.tasks[number].status not in ("accepted", "closed") and (
            on_expiry == "reject"
            or (agent == "ada" and all(x.status != "rejected" for x in self._gates_on(number)))
        ):
            for gate in self._gates_on(number):
                gate.stands = gate.status != "rejected"
            self.gates.append(Gate(number, agent, self.now + seconds, on_expiry))
        return allowed

    def decide(self, agent, index, status, revision):
        """Ada is an approver."""
        gate = self.gates[index]
        may = agent == "operator" or agent == "ada" != gate.requester
        if (
            allowed := may
            and gate.status == "pending"
            and (status == "rejected" or revision == gate.revision)
        ):
            gate.status = status
        return allowed

    def claim_scope(self, agent, scope, exclusive):
        """The scopes are `a/x.py`, `a/y.py` and `a/**`."""
        is_mine = self.claims.get((agent, scope), (0, False))[1]
        rivals = (x for who, x in self.claims if who != agent and (x == scope or "*" in x + scope))
        if allowed := is_mine or not (exclusive and any(rivals)):
            self.claims[agent, scope] = self.now + 60, exclusive
        return allowed

    def leave(self, agent):
        for task in self.tasks.values():
            if task.holder == agent:
                self._become(task, "open")
        self.claims = {key: each for key, each in self.claims.items() if key[0] != agent}
        return True
