"""Posting and editing a task."""

from typing import Any

from flask import Blueprint, render_template, request

from tallyboard.board.tasks.models import Task
from tallyboard.client.client import Client
from tallyboard.tools.console.acting import Outcome, action, changed_fields, listed, number, text
from tallyboard.tools.console.context import board, console

pages = Blueprint("editing", __name__)

BLANK = dict.fromkeys("title body acceptance project lane labels assignee".split(), "") | {
    "priority": "2",
    "review": "required",
    "visibility": "team",
}


def _as_shown(task: Task) -> dict[str, str]:
    values = dict(task) | {"labels": ", ".join(task.labels)}
    return {name: "" if values[name] is None else str(values[name]) for name in BLANK}


def _as_sent(names: list[str]) -> dict[str, Any]:
    special = {
        "priority": number("priority"),
        "body": text("body"),
        "title": text("title"),
        "labels": listed("labels"),
    }
    return {name: special.get(name, text(name).strip() or None) for name in names}


@pages.get("/tasks/new")
def new_task() -> str:
    was = BLANK | {"project": console().project or ""}
    return render_template("task_form.html", task=None, was=was)


@pages.get("/tasks/<task>/edit")
def task_form(task: str) -> str:
    found = board().get_task(task=task).task
    return render_template("task_form.html", task=found, was=_as_shown(found))


@action
def post_task(client: Client, _: str) -> Outcome:
    task = client.post_task(**_as_sent([*BLANK]), draft="draft" in request.form)
    return Outcome(f"Posted task {task.number}.", f"/tasks/{task.number}")


@action
def edit_task(client: Client, task: str) -> Outcome:
    """Only what was changed is sent, so that an agent's edit to the rest is not undone."""
    now = board().get_task(task=task).task
    if changed := changed_fields(_as_shown(now)):
        board().edit_task(task=task, revision=now.revision, **_as_sent(changed))
    return Outcome("Saved." if changed else "Nothing was changed.", f"/tasks/{task}")
