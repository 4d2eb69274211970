"""Publishing, reopening and closing a task."""

from tallyboard.board.tasks import graph, guests
from tallyboard.board.tasks.access import find_own_task, rule
from tallyboard.board.tasks.attempts import STATE, end_lapsed_lease, record_task, take_back
from tallyboard.board.tasks.models import OneTask, Task
from tallyboard.board.tasks.view import STATUS, answer_task
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import Notes, Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.store.guards import refuse


class CloseTask(OneTask):
    notes: Notes | None = None
    """Why, for the journal."""


class Closed(Result):
    ok: bool = True
    closed: bool = True
    task_id: str


IS_DRAFT = rule(
    "t.status = 'draft'",
    refuse("CONFLICT", "Task {task} is {detail}, and only a draft can be published."),
)
IS_OPEN = rule(
    "t.status = 'open'",
    refuse("CONFLICT", "Task {task} is {detail}, and only an open task can become a draft."),
)
HAS_ACCEPTANCE = rule(
    "t.acceptance IS NOT NULL",
    refuse("INVALID_BODY", "Task {task} has no `acceptance`. Edit it to add one, then try again."),
)
IS_NOT_EXTERNAL = rule(
    "(SELECT owner FROM step WHERE task = t.number) IS NULL",
    refuse("CONFLICT", "Task {task} has an external owner. Change that in its campaign first."),
)
HAS_FINISHED = rule(
    f"{STATUS} IN ('failed', 'accepted', 'closed')",
    refuse("CONFLICT", "Task {task} is {detail}. Only a failed, accepted or closed one reopens."),
)
IS_NOT_CLOSED = rule("t.status != 'closed'", refuse("CONFLICT", "Task {task} is already closed."))

STOP_WAITING_FOR_VERDICTS = "UPDATE delivery SET pending = false WHERE task = @task AND pending"


def publish(batch: WriteBatch) -> None:
    batch.require(IS_DRAFT)
    _open(batch, "task.published")
    graph.accept_finished_groups(batch, "@task")


def unpublish(batch: WriteBatch) -> None:
    batch.require(IS_OPEN)
    batch.run("UPDATE task SET status = 'draft' WHERE number = @task")
    record_task(batch, "task.edited", json_object("t", "status"))


def _open(batch: WriteBatch, kind: str) -> None:
    batch.require(HAS_ACCEPTANCE, IS_NOT_EXTERNAL)
    if batch.by_guest:
        batch.require(guests.HAS_A_FREE_SLOT)
    batch.run("""
        UPDATE task
        SET status = 'open', attempts = 0, wake_at = 0, accepted_at = NULL, closed_at = NULL
        WHERE number = @task
    """)
    record_task(batch, kind, json_object("t", STATE))


@operation("POST /v1/tasks/{task}/publish", role=Role.GUEST)
def publish_task(batch: WriteBatch, request: OneTask) -> Answer[Task]:
    """Open a draft that has an acceptance criterion."""
    find_own_task(batch, request.task)
    publish(batch)
    return answer_task(batch)


@operation("POST /v1/tasks/{task}/reopen", role=Role.GUEST)
def reopen_task(batch: WriteBatch, request: OneTask) -> Answer[Task]:
    """Open a failed, accepted or closed task again, with all its attempts."""
    find_own_task(batch, request.task)
    batch.require(HAS_FINISHED)
    end_lapsed_lease(batch)
    batch.run("""
        UPDATE op SET mark = (SELECT number FROM task WHERE number = @task AND status = 'closed')
    """)
    _open(batch, "task.reopened")
    # A group's children can finish while it is closed. An accepted one is reopened to gain more.
    graph.accept_finished_groups(batch, "@mark")
    return answer_task(batch)


@operation("POST /v1/tasks/{task}/close", role=Role.GUEST)
def close_task(batch: WriteBatch, request: CloseTask) -> Answer[Closed]:
    """Withdraw a task and end any lease on it. Tasks that wait for it stay blocked."""
    find_own_task(batch, request.task)
    batch.require(IS_NOT_CLOSED)
    take_back(batch, "l.task = @task", "The task was closed.")
    batch.run(STOP_WAITING_FOR_VERDICTS)
    batch.run("""
        UPDATE task SET status = 'closed', accepted_at = NULL, closed_at = @now WHERE number = @task
    """)
    record_task(batch, "task.closed", json_object("t", STATE, notes=":notes"), notes=request.notes)
    return Answer(Closed, json_object(task_id="(SELECT id FROM task WHERE number = @task)"))
