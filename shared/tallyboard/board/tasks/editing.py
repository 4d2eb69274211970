"""Editing a task's fields."""

from tallyboard.board.projects.projects import PROJECT_KEY, use_project
from tallyboard.board.tasks import graph, guests
from tallyboard.board.tasks.access import find_own_task, rule
from tallyboard.board.tasks.attempts import end_lapsed_lease, end_leases, record_task
from tallyboard.board.tasks.details import TaskDetails, answer_details
from tallyboard.board.tasks.holds import SHOWN_FIELDS, ask_again
from tallyboard.board.tasks.lifecycle import publish, unpublish
from tallyboard.board.tasks.models import (
    Acceptance,
    Dependencies,
    Labels,
    LeaseHours,
    MaxAttempts,
    Mode,
    OneTask,
    Priority,
    Review,
    Visibility,
)
from tallyboard.board.tasks.posting import (
    ASSIGNEE_CAN_SEE_IT,
    COLUMNS,
    MARKS,
    bind_fields,
    check_links,
)
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import (
    AgentName,
    Body,
    Key,
    Line,
    Metadata,
    Reference,
    Repo,
    Time,
    Title,
    Word,
    unset,
)
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.store.guards import refuse


class EditTask(OneTask):
    title: Title = unset()
    acceptance: Acceptance = unset()
    body: Body = unset()
    repo: Repo | None = None
    project: Key | None = None
    mode: Mode = unset()
    lease_hours: LeaseHours = unset()
    priority: Priority = unset()
    depends_on: Dependencies = unset()
    parent: Reference | None = None
    group: bool = unset()
    assignee: AgentName | None = None
    review: Review = unset()
    reviewer: AgentName | None = None
    visibility: Visibility = unset()
    max_attempts: MaxAttempts = unset()
    not_before: Time | None = None
    labels: Labels = unset()
    lane: Word | None = None
    external_id: Line | None = None
    metadata: Metadata = unset()
    draft: bool = unset()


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
    if not given:
        raise TallyError("INVALID_BODY", "There is nothing to change. Send at least one field.")
    if batch.by_guest:
        guests.check_fields(given)
    end_lapsed_lease(batch)
    bind_fields(batch, given)
    check_links(batch, given)
    batch.require(*(guard for name, guard in KEEPS_ITS_KIND.items() if name in given))
    if "reviewer" in given:
        batch.require(MAY_CHANGE_REVIEWER)
    if given.keys() & {"external_id", "project"}:
        batch.require(rule(_has_no_twin(given), _TWIN))
    use_project(batch, request.project)
    if request.visibility == "team":
        end_leases(batch, "l.task = @task AND l.by_guest", "ended", "The task is no longer public.")

    draft = given.pop("draft", None)
    if reworded := [f"{name} IS NOT :{name}" for name in SHOWN_FIELDS if name in given]:
        ask_again(
            batch, f"SELECT number FROM task WHERE number = @task AND ({' OR '.join(reworded)})"
        )
    if given:
        change_fields(batch, given)
    if given.keys() & {"assignee", "visibility"}:
        batch.require(ASSIGNEE_CAN_SEE_IT)
    if draft is not None:
        (unpublish if draft else publish)(batch)
    if given.keys() & {"depends_on", "group", "reviewer"}:
        graph.accept_finished_groups(batch, "@task")
    if "parent" in given:
        graph.accept_finished_groups(batch, f"@mark, {graph.PARENT}")
    return answer_details(batch)


def change_fields(batch: WriteBatch, given: dict[str, object]) -> None:
    """Store and journal the fields of `@task` that are `given`, and already bound."""
    columns = {name: forms for name, forms in COLUMNS.items() if name in given}
    changes = [f"{column} = {value}" for column, value, _ in columns.values()]
    body = {name: journalled for name, (_, _, journalled) in columns.items()}
    if "title" in given:
        changes.append("featured = iif(title = :title, featured, @agent = 'operator')")
        body["featured"] = MARKS["featured"]
    if batch.by_guest:
        changes.append("untrusted = true")
        body["untrusted"] = MARKS["untrusted"]
    if "depends_on" in given:
        body["depends_on"] = graph.DEPENDENCY_IDS
    if "parent" in given:
        body["parent"] = graph.PARENT_ID

    if changes:
        batch.run(f"UPDATE task SET {', '.join(changes)} WHERE number = @task")
    record_task(batch, "task.edited", json_object(**body))
    if "depends_on" in given:
        graph.replace_dependencies(batch)
    if "parent" in given:
        graph.replace_parent(batch)
    if given.keys() & {"depends_on", "parent"}:
        batch.require(graph.ACYCLIC)
