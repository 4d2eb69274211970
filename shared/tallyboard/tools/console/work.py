"""The pages of tasks, plans and gates."""

from typing import Any

from flask import Blueprint, Response, render_template, request

from tallyboard.board.tasks.artifacts import Artifact, unless_redacted
from tallyboard.board.tasks.models import Delivery
from tallyboard.core.errors import TallyError
from tallyboard.tools.auditing.receipts import check_receipt
from tallyboard.tools.console.context import asked, board, paging
from tallyboard.tools.console.drawing import lay_out

pages = Blueprint("work", __name__)

FILTERS = ("q", "project", "label", "lane", "assignee")
WAITING: dict[str, Any] = {"status": "all", "to_review": True}
CONTENTS_SHOWN = 3
GATED_SHOWN = 20


@pages.get("/tasks")
def tasks() -> str:
    filters, problem, found = {"status": "open", **asked("status", *FILTERS)}, None, None
    waiting = WAITING if filters["status"] == "delivered" else {}
    try:
        found = board().list_tasks(**filters | waiting, **paging())
    except TallyError as error:
        if error.status not in (400, 413):
            raise
        problem = error.message
    overview = board().get_overview()
    counts = overview.tasks | {"delivered": overview.to_review}
    return render_template(
        "tasks.html", tasks=found, filters=filters, counts=counts, problem=problem
    )


@pages.get("/tasks/new")
def new_task() -> str:
    return render_template("task_form.html", task=None)


@pages.get("/tasks/<task>/edit")
def edit_task(task: str) -> str:
    return render_template("task_form.html", task=board().get_task(task=task).task)


@pages.get("/tasks/<task>")
def task(task: str) -> str:
    client = board()
    details = client.get_task(task=task)
    threads = client.list_threads(task=task, limit=3).items
    return render_template(
        "task.html",
        **dict(details),
        contents={each.id: _content(each) for each in details.deliveries[-CONTENTS_SHOWN:]},
        blockers=client.list_tasks(blocking=task, status="all", limit=20).items,
        gates=client.list_gates(task=task, status="all", limit=5).items,
        changes=client.list_changes(task=task, limit=25),
        discussion=[(each, client.list_posts(thread=each.id, limit=10)) for each in threads],
    )


def _content(delivery: Delivery) -> Artifact | None:
    is_stored = delivery.verify_mode == "stored"
    return unless_redacted(board().get_artifact, delivery.content_sha256) if is_stored else None


def _download(data: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(data, headers=headers, content_type="application/octet-stream")


@pages.get("/artifacts/<sha256>")
def artifact(sha256: str) -> Response:
    found = board().get_artifact(sha256=sha256)
    return _download(found.data(), found.sha256)


@pages.get("/receipts/<delivery>")
def receipt(delivery: str) -> Response | str:
    found = board().get_receipt(delivery=delivery)
    if "download" in request.args:
        return _download(found.model_dump_json(indent=2).encode(), "receipt.json")
    findings = check_receipt(found.model_dump(), found.verifier_key)
    return render_template("receipt.html", receipt=found, findings=findings, delivery=delivery)


@pages.get("/plans")
def plans() -> str:
    return render_template("plans.html", plans=board().list_plans(**paging()))


@pages.get("/plans/<plan>")
def plan(plan: str) -> str:
    found = board().get_plan(plan=plan)
    return render_template("plan.html", plan=found, graph=lay_out(found))


@pages.get("/gates")
def gates() -> str:
    return render_template("gates.html", gates=board().list_gates(**asked("status"), **paging()))


@pages.get("/gates/<gate>")
def gate(gate: str) -> str:
    """The gate is read first, so a task that changes after that makes its revision stale."""
    found = board().get_gate(gate=gate)
    held = [board().get_task(task=each).task for each in found.tasks[:GATED_SHOWN]]
    return render_template("gate.html", gate=found, tasks=held)
