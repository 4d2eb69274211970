"""Turning a model's reply into a run's tasks."""

import json
import re
from contextlib import suppress
from typing import Any

from tallyboard.board.plans import steps
from tallyboard.board.plans.runs import ExpandRun
from tallyboard.board.plans.steps import PlanTask
from tallyboard.board.routing.roster import Roster
from tallyboard.board.routing.router import route
from tallyboard.board.tasks.fields import MIN_ACCEPTANCE
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.fields import NOT_TEXT
from tallyboard.core.kernel.validation import validate
from tallyboard.fleet.worker.calls import Calls
from tallyboard.fleet.worker.prompt import prompt, sections

ONLY_JSON = "Reply with the plan's JSON, and nothing else."
MAX_STARTS = 50
EXAMPLE_TITLE = "..."


def plan_run(calls: Calls, roster: Roster) -> tuple[list[PlanTask], str | None]:
    """The tasks, and what the run's owner should know of how they came about."""
    asked = prompt(calls.bundle, ONLY_JSON)
    reply = calls.ask("plan", asked)
    try:
        return read_plan(reply, roster), None
    except TallyError as error:
        why = error.message
    again = sections(
        ("## Your last reply", reply[:4000]), ("## Why it was unusable", f"{why} {ONLY_JSON}")
    )
    try:
        return read_plan(calls.ask("repair", f"{asked}\n{again}"), roster), None
    except TallyError as error:
        if error.code not in ("INVALID_BODY", "TOO_LONG", "CYCLE"):
            raise
        why = NOT_TEXT.sub("?", error.message[:500])
    frame = calls.bundle.plan and calls.bundle.plan.frame
    whole = PlanTask(
        key="request",
        title=calls.bundle.task.title.removeprefix("Plan: "),
        acceptance="It answers the request directly and in full.",
        lane=frame.lane if frame else None,
    )
    return [whole], f"The plan was unusable even after one repair, so this is a single task. {why}"


def read_plan(reply: str, roster: Roster) -> list[PlanTask]:
    tasks = [_tidied(each, roster) for each in _find_tasks(reply)]
    checked = validate(ExpandRun, {"plan": 0, "tasks": tasks}).tasks
    steps.as_steps(checked)
    return checked


def _find_tasks(reply: str) -> list[Any]:
    """Models put prose and code fences around their JSON."""
    starts = re.finditer(r'\{\s*"|\[\s*\{', reply)
    for start, _ in zip(starts, range(MAX_STARTS), strict=False):
        with suppress(ValueError, RecursionError):
            found, _end = json.JSONDecoder().raw_decode(reply, start.start())
            tasks = found.get("tasks") if isinstance(found, dict) else found
            if isinstance(tasks, list) and all(
                isinstance(each, dict) and each.get("title") != EXAMPLE_TITLE for each in tasks
            ):
                return tasks
    raise TallyError("INVALID_BODY", 'It holds no JSON object with a list of "tasks".')


def _tidied(task: dict[str, Any], roster: Roster) -> dict[str, Any]:
    """Only these fields: a model does not choose how its work is reviewed."""
    fields = {
        name: str(task[name]) if type(task[name]) is int else task[name]
        for name in ("key", "title", "body", "acceptance", "depends_on")
        if task.get(name) is not None
    }
    if "depends_on" in fields:
        waits = fields["depends_on"]
        fields["depends_on"] = [
            str(x) for x in (waits if isinstance(waits, list) else [waits]) if x != ""
        ]
    if isinstance(said := fields.get("acceptance"), str) and 0 < len(said.strip()) < MIN_ACCEPTANCE:
        fields["acceptance"] = f"This is done when: {said.strip()}"
    lane = task.get("lane")
    if not (isinstance(lane, str) and lane in roster.lanes):
        lane = route(f"{fields.get('title')} {fields.get('body', '')}", roster).decided
    return fields | {"lane": lane}
