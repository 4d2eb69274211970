"""What the forms do. A refusal shows the form's page again, with what was typed still in it."""

import time
from collections.abc import Callable
from typing import Any

from flask import Blueprint, abort, current_app, flash, g, redirect, request
from werkzeug import Response

from tallyboard.client.client import Client
from tallyboard.client.keyring import digest
from tallyboard.core.errors import TallyError
from tallyboard.core.terminal import inert
from tallyboard.tools.auditing.boards import verify_board
from tallyboard.tools.console.context import board

pages = Blueprint("actions", __name__)

Outcome = tuple[str, str | None]
"""What to tell the user, and where to go if not back."""

TASK_FIELDS = "title body acceptance project priority lane labels assignee review visibility"


def fingerprint(text: object) -> str:
    """Of a field as a browser would send it back unchanged."""
    return digest(inert(str(text)).replace("\r\n", "\n").strip())


def _text(name: str) -> str:
    return request.form.get(name, "").replace("\r\n", "\n")


def _filled(*names: str) -> dict[str, Any]:
    return {name: _text(name) for name in names if _text(name).strip()}


def _number(name: str) -> int:
    return request.form.get(name, 0, int)


def _task_fields(names: list[str]) -> dict[str, Any]:
    special = {
        "priority": _number("priority"),
        "body": _text("body"),
        "title": _text("title"),
        "labels": [label.strip() for label in _text("labels").split(",") if label.strip()],
    }
    return {name: special.get(name, _text(name).strip() or None) for name in names}


def post_task(client: Client, _: str) -> Outcome:
    task = client.post_task(**_task_fields(TASK_FIELDS.split()), draft="draft" in request.form)
    return f"Posted task {task.number}.", f"/tasks/{task.number}"


def edit_task(client: Client, task: str) -> Outcome:
    """Only what was changed is sent, so that an agent's edit meanwhile is not undone."""
    changed = [x for x in TASK_FIELDS.split() if fingerprint(_text(x)) != _text(f"was_{x}")]
    if changed:
        client.edit_task(task=task, **_task_fields(changed))
    return "Saved." if changed else "Nothing was changed.", f"/tasks/{task}"


def judge(client: Client, task: str) -> Outcome:
    if _text("verdict") == "accept":
        client.accept_task(task=task, **_filled("notes", "delivery_id"))
        return "Accepted.", None
    client.reject_task(task=task, **_filled("notes", "delivery_id"))
    return "Rejected.", None


def move_task(client: Client, task: str) -> Outcome:
    match _text("move"):
        case "publish":
            client.publish_task(task=task)
        case "reopen":
            client.reopen_task(task=task)
        case "close":
            client.close_task(task=task)
        case _:
            abort(400)
    return "Done.", None


def decide(client: Client, gate: str) -> Outcome:
    if _text("verdict") == "approve":
        client.approve_gate(gate=gate, revision=_number("revision"), **_filled("notes"))
        return "Approved.", None
    client.reject_gate(gate=gate, **_filled("notes"))
    return "Rejected.", None


def handle_note(client: Client, note: str) -> Outcome:
    if "promote" in request.form:
        if reply := _text("reply").strip():  # One idempotency key cannot serve both writes.
            client.with_idempotency_key(None).reply_to_note(note=note, reply=reply)
        task = client.promote_note(note=note, project=current_app.config["PROJECT"])
        return "It is now a draft. Give it a criterion, then publish it.", f"/tasks/{task.number}"
    client.reply_to_note(note=note, reply=_text("reply"))
    return "Answered.", None


def reply(client: Client, thread: str) -> Outcome:
    client.add_post(thread=thread, body=_text("body"), to=_text("to").replace(",", " ").split())
    return "Posted.", None


def start_thread(client: Client, _: str) -> Outcome:
    thread = client.start_thread(
        title=_text("title"), body=_text("body"), **_filled("forum", "task")
    )
    return "Posted.", None if _text("task") else f"/threads/{thread.thread.number}"


def resolve(client: Client, conflict: str) -> Outcome:
    client.resolve_conflict(conflict=conflict, keep=_text("keep"))
    return "Resolved.", None


def revoke(client: Client, name: str) -> Outcome:
    if _text("confirm").strip().lower() != name:
        raise TallyError("INVALID_BODY", f"Type `{name}` to confirm.")
    return f"Revoked {', '.join(client.revoke_agent(name=name).revoked)}.", None


def sweep(client: Client, _: str) -> Outcome:
    errors = [run.error for run in client.run_sweep().jobs if run.error]
    return " ".join(["Swept.", *errors]), None


def verify(client: Client, _: str) -> Outcome:
    outcome = verify_board(client, "deep" if "deep" in request.form else "bodies")
    current_app.config["VERIFIED"] = int(time.time()), outcome
    return "It verifies." if outcome.ok else "It does not verify.", None


ACTIONS: dict[str, Callable[[Client, str], Outcome]] = {
    each.__name__: each
    for each in (
        *(post_task, edit_task, judge, move_task, decide, handle_note),
        *(reply, start_thread, resolve, revoke, sweep, verify),
    )
}


@pages.post("/do/<action>/<subject>")
def do(action: str, subject: str) -> Response | tuple[str, int]:
    # Matching it against our own pages also keeps the redirect on this site.
    back = _text("back") or "/"
    endpoint, arguments = current_app.url_map.bind("").match(back, "GET")
    # Sending a form twice acts once.
    client = board().with_idempotency_key(digest(repr(sorted(request.form.items()))))
    try:
        message, elsewhere = ACTIONS.get(action, lambda *_: abort(404))(client, subject)
    except TallyError as error:
        if error.status >= 500:
            raise
        g.refusal, g.back = error.message, current_app.url_for(endpoint, **arguments)
        return str(current_app.view_functions[endpoint](**arguments)), error.status
    flash(message)
    return redirect(elsewhere or current_app.url_for(endpoint, **arguments), 303)
