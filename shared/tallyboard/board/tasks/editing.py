"""Editing a task's fields."""

from typing import TYPE_CHECKING, Any

from pydantic import create_model

from tallyboard.board.projects.keys import PROJECT_KEY, use_project
from tallyboard.board.tasks import guests, states
from tallyboard.board.tasks.access import find_own_task, require_revision, rule
from tallyboard.board.tasks.attempts import end_lapsed_lease, end_leases
from tallyboard.board.tasks.changes import change_fields
from tallyboard.board.tasks.details import TaskDetails, answer_details
from tallyboard.board.tasks.fields import (
    Acceptance,
    Dependencies,
    TaskFields,
)
from tallyboard.board.tasks.lifecycle import publish, unpublish
from tallyboard.board.tasks.models import OneTask
from tallyboard.board.tasks.posting import ASSIGNEE_CAN_SEE_IT, bind_fields, check_links
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import Answer, WriteBatch
from tallyboard.core.kernel.deriving import for_editing
from tallyboard.core.kernel.fields import (
    Count,
    Reference,
    Title,
    unset,
)
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.store.guards import refuse

if TYPE_CHECKING:

    class EditedFields(TaskFields, OneTask): ...

else:
    EditedFields = create_model("EditedFields", __base__=OneTask, **for_editing(TaskFields))


class EditTask(EditedFields):
    title: Title = unset()
    acceptance: Acceptance = unset()
    depends_on: Dependencies = unset()
    parent: Reference | None = None
    draft: bool = unset()
    revision: Count | None = None
    """The task's, as you read it. You are refused if its text has changed since."""


_BEING_WORKED = refuse(
    "CONFLICT", "Task {task} is claimed or awaits a verdict, so `mode` and `group` cannot change."
)
_IDLE = "t.status NOT IN ('claimed', 'delivered')"
_ALL_JUDGED = "NOT EXISTS (SELECT 1 FROM delivery WHERE task = t.number AND pending)"
KEEPS_ITS_KIND = {
    "mode": rule(f"t.mode = :mode OR {_IDLE}", _BEING_WORKED),
    "group": rule(f"t.is_group = :group OR ({_IDLE} AND {_ALL_JUDGED})", _BEING_WORKED),
}

# Otherwise anyone could remove the reviewer and give the verdict.
MAY_CHANGE_REVIEWER = rule(
    "t.reviewer IS NULL OR t.reviewer IS :reviewer OR @agent IN (t.reviewer, t.author, 'operator')",
    refuse(
        "NOT_YOURS", "Only {detail}, the task's author or the operator may change its reviewer."
    ),
    "t.reviewer",
)


def _has_no_twin(given: dict[str, object]) -> str:
    external_id = ":external_id" if "external_id" in given else "t.external_id"
    project = PROJECT_KEY if "project" in given else "t.project"
    return f"""NOT EXISTS (
        SELECT 1 FROM task o INDEXED BY task_by_external_id
        WHERE o.external_id = {external_id} AND o.project = {project} AND o.number != t.number
    )"""


_TWIN = refuse("CONFLICT", "Another task in that project has the same `external_id`.")


@operation("PATCH /v1/tasks/{task}", role=Role.GUEST)
def edit_task(batch: WriteBatch, request: EditTask) -> Answer[TaskDetails]:
    """Change the fields that are sent; null clears one. Lists and `metadata` are replaced whole."""
    given = request.given()
    find_own_task(batch, given.pop("task"))
    require_revision(batch, given.pop("revision", None))
    if not given:
        raise TallyError("INVALID_BODY", "There is nothing to change. Send at least one field.")
    if batch.by_guest:
        guests.check_fields(given)
    edit(batch, given)
    return answer_details(batch)


def edit(batch: WriteBatch, given: dict[str, Any]) -> None:
    """`given` holds fields of `EditTask`, for `@task`."""
    end_lapsed_lease(batch)
    bind_fields(batch, given)
    check_links(batch, given)
    batch.require(*(guard for name, guard in KEEPS_ITS_KIND.items() if name in given))
    if "reviewer" in given:
        batch.require(MAY_CHANGE_REVIEWER)
    if given.keys() & {"external_id", "project"}:
        batch.require(rule(_has_no_twin(given), _TWIN))
    use_project(batch, given.get("project"))
    if given.get("visibility") == "team":
        end_leases(batch, "l.task = @task AND l.by_guest", "ended", "The task is no longer public.")

    draft = given.pop("draft", None)
    if given:
        change_fields(batch, given)
    if given.keys() & {"assignee", "visibility"}:
        batch.require(ASSIGNEE_CAN_SEE_IT)
    if draft is not None:
        (unpublish if draft else publish)(batch)
    if given.keys() & {"depends_on", "group", "reviewer"}:
        states.accept_finished_groups(batch, "@task")
