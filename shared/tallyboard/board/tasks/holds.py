"""What gates, budgets, caps and pauses mean for a task.

A gate past its deadline is *lapsed* until a write or the sweep records its decision. As with a
lease, readers derive the same state.
"""

from collections.abc import Mapping
from typing import Any

from tallyboard.core.errors import Code, TallyError
from tallyboard.core.store.guards import Guard, Refusal

GATE_LAPSED = "g.status = 'pending' AND g.deadline_at <= @now"
GATE_STATUS = f"iif({GATE_LAPSED}, iif(g.on_expiry = 'approve', 'approved', 'rejected'), g.status)"
GATES_OF = "FROM gated x CROSS JOIN gate g ON g.number = x.gate WHERE x.task = {task} AND x.stands"
TASKS_OF_GATE = "FROM gated x CROSS JOIN task t ON t.number = x.task WHERE x.gate = g.number"

MAX_FREE_TRIES = 10
STALLED = f"EXISTS (SELECT 1 FROM excused WHERE task = t.number AND tries >= {MAX_FREE_TRIES})"
PAUSED = "EXISTS (SELECT 1 FROM project WHERE key = t.project AND paused_at NOT NULL)"

TASK_COST = "(SELECT round(total(cost_usd), 6) FROM attempt WHERE task = t.number AND NOT forgiven)"
_CAP = "EXISTS (SELECT 1 FROM cap WHERE project = t.project AND ({}))"
OVERSPENT = _CAP.format(f"max_task_cost <= {TASK_COST}")
CAPPED = _CAP.format(f"until > @now OR max_task_cost <= {TASK_COST}")
ITS_OVERSPENT_TASKS = f"""task t INDEXED BY task_by_project
    WHERE c.max_task_cost NOT NULL AND t.project = c.project AND t.status = 'open' AND t.fence > 0
        AND c.max_task_cost <= {TASK_COST}"""
"""The end of a FROM clause, under the cap `c`."""

STOP = f"coalesce(l.stop, CASE WHEN {PAUSED} THEN 'paused' WHEN {CAPPED} THEN 'capped' END)"
"""Why the attempt under the lease `l` should end."""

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


def holding_gate(task: str) -> str:
    """SQL for the number and status of a gate that holds the task."""
    return f"json((SELECT json_array(g.number, {GATE_STATUS}) {_holding(task)}))"


def held_by_gate(code: Code) -> Refusal:
    def refusal(args: Mapping[str, Any], gate: tuple[int, str]) -> TallyError:
        number, status = gate
        is_pending = status == "pending"
        step = "Wait for its decision." if is_pending else "Read its notes, then raise a new gate."
        message = f"Task {args['task']} is held by gate {number}, which is {status}. {step}"
        return TallyError(code, message, {"gate": number, "gate_status": status})

    return refusal


UNGATED = Guard(ungated("@task"), held_by_gate("CONFLICT"), holding_gate("@task"))
