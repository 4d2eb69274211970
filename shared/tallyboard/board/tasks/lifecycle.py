"""Publishing, reopening and closing a task."""

from tallyboard.board.tasks import guests, states
from tallyboard.board.tasks.access import find_own_task, rule
from tallyboard.board.tasks.models import OneTask, Task
from tallyboard.board.tasks.status import STATUS
from tallyboard.board.tasks.view import answer_task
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


def publish(batch: WriteBatch) -> None:
    batch.require(IS_DRAFT)
    _check_may_open(batch)
    states.open_tasks(batch, "@task", "task.published")


def unpublish(batch: WriteBatch) -> None:
    batch.require(IS_OPEN)
    states.return_to_draft(batch, "@task")


def _check_may_open(batch: WriteBatch) -> None:
    batch.require(HAS_ACCEPTANCE, IS_NOT_EXTERNAL)
    if batch.by_guest:
        batch.require(guests.HAS_A_FREE_SLOT)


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
    _check_may_open(batch)
    states.open_tasks(batch, "@task", "task.reopened")
    return answer_task(batch)


@operation("POST /v1/tasks/{task}/close", role=Role.GUEST)
def close_task(batch: WriteBatch, request: CloseTask) -> Answer[Closed]:
    """Withdraw a task and end any lease on it. Tasks that wait for it stay blocked."""
    find_own_task(batch, request.task)
    batch.require(IS_NOT_CLOSED)
    states.close(batch, "@task", request.notes)
    return Answer(Closed, json_object(task_id="(SELECT id FROM task WHERE number = @task)"))
