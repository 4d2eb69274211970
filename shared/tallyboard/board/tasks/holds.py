"""What gates and budgets mean for a task. Raising and deciding a gate is in `plans`.

A gate past its deadline is *lapsed* until a write or the sweep records its decision. As with a
lease, readers derive the same state.
"""

from tallyboard.core.errors import Code, TallyError
from tallyboard.core.kernel.batches import WriteBatch, json_array, json_object
from tallyboard.core.kernel.identity import new_id
from tallyboard.core.store.guards import Guard

SHOWN_FIELDS = ("title", "body", "acceptance", "repo")
"""What an approval is an approval of."""

GATE_LAPSED = "g.status = 'pending' AND g.deadline_at <= @now"
GATE_STATUS = f"iif({GATE_LAPSED}, iif(g.on_expiry = 'approve', 'approved', 'rejected'), g.status)"
GATES_OF = "FROM gated x CROSS JOIN gate g ON g.number = x.gate WHERE x.task = {task} AND x.stands"
NEWEST_GATE = "FROM gate g WHERE g.id = :gate"
APPROVERS = json_array(
    "name",
    "FROM (SELECT name FROM agent WHERE approver AND revoked_at IS NULL UNION SELECT 'operator')",
)

CALLS_SPENT = "p.calls >= p.max_calls"
TIME_SPENT = "p.started_at + p.max_seconds <= @now OR p.max_seconds = 0"
WITHIN_BUDGET = f"""NOT EXISTS (
    SELECT 1 FROM step s CROSS JOIN plan p ON p.id = s.plan
    WHERE s.task = t.number AND ({CALLS_SPENT} OR {TIME_SPENT})
)"""


def _holding(task: str) -> str:
    return f"{GATES_OF.format(task=task)} AND {GATE_STATUS} != 'approved'"


def ungated(task: str = "t.number") -> str:
    return f"NOT EXISTS (SELECT 1 {_holding(task)})"


def no_gate_holds(code: Code) -> Guard:
    def refusal(task: object, number: int, status: str) -> TallyError:
        is_pending = status == "pending"
        step = "Wait for its decision." if is_pending else "Read its notes, then raise a new gate."
        message = f"Task {task} is held by gate {number}, which is {status}. {step}"
        return TallyError(code, message, {"gate": number, "gate_status": status})

    return Guard(
        ungated("@task"),
        lambda args, gate: refusal(args["task"], *gate),
        f"json((SELECT json_array(g.number, {GATE_STATUS}) {_holding('@task')}))",
    )


def decision_json(status: str, **more: str) -> str:
    """The journal's body for a decision on the gate `g`."""
    told = {"to": "json_array(g.requester)", "about": f"'Gate ' || g.number || ' ' || {status}"}
    return json_object(status=status, **told, **more)


def end_lapsed_gates(batch: WriteBatch) -> None:
    source = f"gate AS g INDEXED BY gate_by_deadline WHERE {GATE_LAPSED}"
    batch.record("gate.expired", "g.id", decision_json(GATE_STATUS), f"FROM {source}", actor="NULL")
    batch.run(f"""
        UPDATE gate AS g INDEXED BY gate_by_deadline
        SET status = {GATE_STATUS}, decided_at = deadline_at WHERE {GATE_LAPSED}
    """)


def gate_tasks(batch: WriteBatch, tasks: str, replacing: str) -> None:
    """Put the new gate `:gate` on `tasks`, in place of their gates that are `replacing`."""
    batch.run(f"""
        INSERT INTO gated (task, gate)
        SELECT t.number, g.number FROM gate g CROSS JOIN task t
        WHERE g.id = :gate AND t.number IN ({tasks})
    """)
    own = "FROM gated x CROSS JOIN task t ON t.number = x.task WHERE x.gate = g.number"
    replaced = f"""
        FROM gated y CROSS JOIN gate o ON o.number = y.gate
        WHERE y.stands AND o.status = '{replacing}'
            AND y.task IN (SELECT task FROM gated WHERE gate = (SELECT g.number {NEWEST_GATE}))
    """
    body = json_object(
        "g",
        "number status plan requester question risk deadline_at on_expiry",
        tasks=json_array("t.id", own),
        replaces=json_array("(SELECT o.id)", f"{replaced} GROUP BY o.id"),
        to=APPROVERS,
        about="'Gate ' || g.number || ' needs a decision'",
    )
    cause = f"(SELECT max(seq) FROM journal WHERE subject = (SELECT t.id {own}))"
    batch.record("gate.raised", "g.id", body, NEWEST_GATE, parent=cause)
    batch.run(
        f"UPDATE gated SET stands = false WHERE (task, gate) IN (SELECT task, gate {replaced})"
    )


def ask_again(batch: WriteBatch, tasks: str) -> None:
    """The text of `tasks` is about to change, so no gate may go by what it showed of them."""
    end_lapsed_gates(batch)
    links = f"FROM gated x CROSS JOIN gate g ON g.number = x.gate WHERE x.task IN ({tasks})"
    pending = f"g.number IN (SELECT x.gate {links} AND g.status = 'pending')"
    batch.run(f"UPDATE gate AS g SET revision = revision + 1, on_expiry = 'reject' WHERE {pending}")
    body = json_object("g", "revision on_expiry")
    batch.record("gate.revised", "g.id", body, f"FROM gate g WHERE {pending}")

    approved = f"{links} AND x.stands AND g.status = 'approved'"
    batch.bind(gate=new_id("gat"))
    batch.run(f"""
        INSERT INTO gate (id, status, plan, requester, created_at, on_expiry, risk, question)
        SELECT :gate, 'pending', plan, @agent, @now, 'reject', risk, question FROM (
            SELECT count(*) AS found, max(plan) AS plan, max(risk) AS risk,
                substr(group_concat(question, char(10)), 1, 8000) AS question
            FROM gate WHERE number IN (SELECT x.gate {approved})
        ) WHERE found
    """)
    gate_tasks(batch, f"SELECT x.task {approved}", replacing="approved")
