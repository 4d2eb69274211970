"""When a task is ready. The filter, the guards and `waiting_for` all come from one list."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tallyboard.board.tasks.access import rule
from tallyboard.board.tasks.holds import (
    CAPPED,
    PAUSED,
    STALLED,
    held_by_gate,
    holding_gate,
    ungated,
)
from tallyboard.board.tasks.queueing import IS_QUEUED
from tallyboard.board.tasks.status import STATUS
from tallyboard.core.errors import TallyError
from tallyboard.core.store.guards import Refusal, refuse


class Condition(NamedTuple):
    waiting_for: str
    """What an open task that fails it is said to wait for."""
    holds: str
    """SQL on the task `t`."""
    refusal: Refusal
    detail: str = "NULL"


def _not_claimable(message: str) -> Refusal:
    return refuse("NOT_CLAIMABLE", message)


# What an open task must meet.
CONDITIONS = (
    Condition(
        "children",
        "NOT t.is_group",
        _not_claimable("Task {task} is a group. Work on its children instead."),
    ),
    Condition(
        "tasks",
        "t.blockers = 0",
        _not_claimable("Task {task} waits for other tasks. Take another with `next`."),
    ),
    Condition(
        "not_before",
        "coalesce(t.not_before, 0) <= @now",
        _not_claimable("Task {task} does not start for another {detail} s."),
        "t.not_before - @now",
    ),
    Condition("gate", ungated(), held_by_gate("NOT_CLAIMABLE"), holding_gate("t.number")),
    Condition(
        "answer",
        "t.held IS NOT 'question'",
        _not_claimable("Task {task} waits for a person's answer. Take another with `next`."),
    ),
    Condition(
        "person",
        f"coalesce(t.held, 'question') = 'question' AND NOT {STALLED}",
        _not_claimable("Task {task} waits for a person. `tally resume {task}` lets it go on."),
    ),
    Condition(
        "resume",
        f"NOT {PAUSED}",
        _not_claimable("Task {task}'s project is paused. `tally resume` lets it go on."),
    ),
    Condition(
        "cap",
        f"NOT {CAPPED}",
        _not_claimable("Task {task} or its project is at a cap on spending. See `tally needs`."),
    ),
)
# What a task waits for that is neither open nor delivered. An accepted one waits for nothing.
NOT_OPEN = {
    "draft": "publishing",
    "claimed": "delivery",
    "failed": "reopening",
    "closed": "reopening",
}

UNBLOCKED = " AND ".join(each.holds for each in CONDITIONS)
READY = f"{STATUS} = 'open' AND {UNBLOCKED}"

_UNMET = " || ".join(f"iif({x.holds}, '', ',\"{x.waiting_for}\"')" for x in CONDITIONS)
_BY_STATUS = " ".join(f"WHEN '{status}' THEN '\"{x}\"'" for status, x in NOT_OPEN.items())
_IF_DELIVERED = f"""iif({IS_QUEUED}, '"landing"', '"review"')"""
WAITING_FOR = f"""json('[' || CASE {STATUS}
    WHEN 'open' THEN substr({_UNMET}, 2) WHEN 'delivered' THEN {_IF_DELIVERED} {_BY_STATUS} ELSE ''
END || ']')"""


def _claimed(args: Mapping[str, Any], holder: list[Any]) -> Exception:
    name, is_the_caller = holder
    step = ", which is you. Go on with it." if is_the_caller else ". Take another with `next`."
    return TallyError("NOT_CLAIMABLE", f"Task {args['task']} is claimed by {name}{step}")


IS_READY = (
    rule("t.status != 'claimed'", _claimed, "json_array(l.agent, l.agent = @agent)"),
    rule(
        "t.status = 'open'",
        _not_claimable("Task {task} is {detail}, not open. Take another with `next`."),
        "t.status",
    ),
    *(rule(each.holds, each.refusal, each.detail) for each in CONDITIONS),
)
"""For a write that has ended any lapsed lease."""

IS_FOR_THE_CALLER = rule(
    "coalesce(t.assignee, @agent) = @agent",
    _not_claimable("Task {task} is assigned to {detail}. Take another with `next`."),
    "t.assignee",
)
