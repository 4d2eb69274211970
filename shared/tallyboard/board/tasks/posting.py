"""Posting a task."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from tallyboard.board.projects.projects import PROJECT_KEY, use_project
from tallyboard.board.tasks import graph, guests
from tallyboard.board.tasks.access import rule
from tallyboard.board.tasks.attempts import record_task
from tallyboard.board.tasks.models import (
    Acceptance,
    Dependencies,
    Labels,
    LeaseHours,
    MaxAttempts,
    Mode,
    Priority,
    Review,
    Task,
    Visibility,
)
from tallyboard.board.tasks.view import answer_task
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_bool, json_object
from tallyboard.core.kernel.fields import (
    AgentName,
    Body,
    Key,
    Line,
    Metadata,
    Reference,
    Repo,
    Request,
    Time,
    Title,
    Word,
    to_json,
)
from tallyboard.core.kernel.identity import Role, new_id
from tallyboard.core.kernel.names import active_agent, active_member
from tallyboard.core.kernel.operation import operation
from tallyboard.core.store.guards import finds_none, refuse


class PostTask(Request):
    title: Title
    acceptance: Acceptance | None = None
    """How to tell that the work is done, in a way that can fail. Only a draft can do without."""
    body: Body = ""
    repo: Repo | None = None
    """Where the work is. Required of guests."""
    project: Key | None = None
    mode: Mode = "exclusive"
    """`exclusive` is worked under a lease; `open` takes deliveries from many agents."""
    lease_hours: LeaseHours = 48
    priority: Priority = 2
    """0 is the most urgent."""
    depends_on: Dependencies = Field(default_factory=list)
    parent: Reference | None = None
    group: bool = False
    """Its work is only its children: nobody claims it, and it is accepted with the last of them."""
    assignee: AgentName | None = None
    """The only agent who may claim it."""
    review: Review = "required"
    """`auto` accepts a member's delivery at once, unless there is a reviewer."""
    reviewer: AgentName | None = None
    """The only member who may give the verdict."""
    visibility: Visibility = "team"
    """Guests see only `public` tasks, and their own are always public."""
    max_attempts: MaxAttempts = 3
    not_before: Time | None = None
    labels: Labels = Field(default_factory=list)
    lane: Word | None = None
    external_id: Line | None = None
    """Its id in another tracker, unique within the project."""
    metadata: Metadata = Field(default_factory=dict)
    draft: bool = False

    @model_validator(mode="after")
    def _needs_acceptance(self) -> Self:
        if self.acceptance is None and not self.draft:
            raise ValueError(
                "`acceptance` is required: say how to tell that the work is done, or post a draft."
            )
        return self


DEFAULTS = {
    name: field.get_default(call_default_factory=True)
    for name, field in PostTask.model_fields.items()
    if not field.is_required()
}

# Fields that are stored in a column of the same name.
PLAIN_FIELDS = """title acceptance body repo mode lease_hours priority assignee review reviewer
    visibility max_attempts not_before lane external_id"""

# For each field of a task but its edges: the column, the SQL stored there, and its journal form.
COLUMNS = {name: (name, f":{name}", f"t.{name}") for name in PLAIN_FIELDS.split()} | {
    "project": ("project", PROJECT_KEY, "t.project"),
    "group": ("is_group", ":group", json_bool("t.is_group")),
    "labels": ("labels", ":labels", "json(t.labels)"),
    "metadata": ("metadata", ":metadata", "json(t.metadata)"),
}
MARKS = {"untrusted": json_bool("t.untrusted"), "featured": json_bool("t.featured")}

NEXT_NUMBER = "(SELECT coalesce(max(number), 0) + 1 FROM task)"

_TWIN = f"""
    SELECT number FROM task INDEXED BY task_by_external_id
    WHERE external_id = :external_id AND project = {PROJECT_KEY}
"""
EXTERNAL_ID_IS_NEW = finds_none(
    _TWIN,
    refuse("CONFLICT", "Task {detail} in this project has that `external_id`. Edit it instead."),
)
ASSIGNEE_CAN_SEE_IT = rule(
    "t.visibility = 'public' OR (SELECT role FROM agent WHERE name = t.assignee) IS NOT 'guest'",
    refuse("INVALID_BODY", "`assignee`: {detail} is a guest, who can take only a public task."),
    "t.assignee",
)


def bind_fields(batch: WriteBatch, fields: Mapping[str, Any]) -> None:
    batch.bind(
        **{
            name: to_json(value) if name in ("labels", "metadata") else value
            for name, value in fields.items()
            if name in COLUMNS
        }
    )


def check_links(batch: WriteBatch, fields: Mapping[str, Any]) -> None:
    """Require the agents and tasks that `fields` name to exist."""
    if fields.get("assignee"):
        batch.require(active_agent("assignee"))
    if fields.get("reviewer"):
        batch.require(active_member("reviewer"))
    if "depends_on" in fields:
        graph.check_dependencies(batch, fields["depends_on"])
    if "parent" in fields:
        graph.check_parent(batch, fields["parent"])


def insert_task(batch: WriteBatch, source: str = "", **overrides: str) -> None:
    """Store the bound fields as a new task numbered `@task`. `overrides` are SQL, by column."""
    batch.bind(id=new_id("tsk"), by_guest=batch.by_guest)
    values = {column: value for column, value, _ in COLUMNS.values()} | {
        "number": "@task",
        "id": ":id",
        "status": ":status",
        "author": "@agent",
        "by_guest": ":by_guest",
        "untrusted": ":by_guest",
        "featured": "@agent = 'operator'",
        "created_at": "@now",
        **overrides,
    }
    batch.run(
        f"INSERT INTO task ({', '.join(values)}) SELECT {', '.join(values.values())} {source}"
    )


def created_json(**more: str) -> str:
    """The journal's body for the new task `t`."""
    fields = {name: journalled for name, (_, _, journalled) in COLUMNS.items()}
    edges = {"depends_on": "json_array()", "parent": "NULL"}
    return json_object("t", "number status created_at closed_at", **fields | MARKS | edges | more)


def record_created(batch: WriteBatch, **more: str) -> None:
    record_task(batch, "task.created", created_json(**more))


@operation("POST /v1/tasks", role=Role.GUEST, status=201)
def post_task(batch: WriteBatch, request: PostTask) -> Answer[Task]:
    """Post a task. A guest's is public, untrusted, and takes one of its slots."""
    fields = dict(request)
    if batch.by_guest:
        guests.check_fields({"repo": None, **request.given()})
        fields["visibility"] = "public"
        if not request.draft:
            batch.require(guests.HAS_A_FREE_SLOT)
    bind_fields(batch, fields)
    check_links(batch, {name: value for name, value in fields.items() if value not in (None, [])})
    if request.project:
        if request.external_id:
            batch.require(EXTERNAL_ID_IS_NEW)
        use_project(batch, request.project)

    batch.carry(task=NEXT_NUMBER)
    batch.bind(status="draft" if request.draft else "open")
    insert_task(batch)
    if request.assignee:
        batch.require(ASSIGNEE_CAN_SEE_IT)
    edges = {}
    if request.depends_on:
        graph.add_blockers(batch, "dependency", graph.DEPENDENCIES)
        edges["depends_on"] = graph.DEPENDENCY_IDS
    if request.parent is not None:
        graph.add_to_parent(batch)
        edges["parent"] = graph.PARENT_ID
    if len(edges) == 2:
        batch.require(graph.ACYCLIC)
    record_created(batch, **edges)
    return answer_task(batch)
