"""The fields that a task is given, each declared once.

A field's column, its place in the post and edit requests and in the view, whether a guest may set
it, and its replay and redaction all follow from its line in `TaskFields`. To add one, write that
line and the migration that adds its column.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, get_origin

from pydantic import AfterValidator, Field
from pydantic.fields import FieldInfo

from tallyboard.board.projects.keys import PROJECT_KEY
from tallyboard.core.kernel.batches import json_bool
from tallyboard.core.kernel.fields import (
    PLAIN,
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
    trimmed,
    unique,
)

MIN_ACCEPTANCE = 20
MAX_ACCEPTANCE = 10_000
MAX_DEPENDENCIES = 500
MAX_LABELS = 50

Mode = Literal["exclusive", "open"]
Review = Literal["required", "auto"]
Visibility = Literal["team", "public"]

Acceptance = Annotated[str, trimmed(MIN_ACCEPTANCE, MAX_ACCEPTANCE), PLAIN]
Priority = Annotated[int, Field(ge=0, le=4)]
LeaseHours = Annotated[int, Field(ge=1, le=720)]
MaxAttempts = Annotated[int, Field(ge=1, le=100)]
Labels = Annotated[list[Word], Field(max_length=MAX_LABELS), AfterValidator(unique)]
Dependencies = Annotated[list[Reference], Field(max_length=MAX_DEPENDENCIES)]


@dataclass(frozen=True)
class Stored:
    """How a field is kept. One with no such mark is the team's, in a column of its own name."""

    guests: bool = False
    """A guest may set it."""
    redactable: bool = False
    is_text: bool = False
    """It says what the work is, so approvals and work in progress rest on it."""
    column: str = ""
    value: str = ""
    """SQL for what the column is given, if that is not the argument as it was sent."""
    form: Literal["plain", "json", "bool"] = "plain"
    """It follows from the field's type."""

    @property
    def read(self) -> str:
        """SQL for the JSON value that the task `t` has."""
        column = f"t.{self.column}"
        return {"plain": column, "json": f"json({column})", "bool": json_bool(column)}[self.form]


TEXT = Stored(guests=True, redactable=True, is_text=True)
ANYONES = Stored(guests=True)


class TaskFields(Request):
    title: Annotated[Title, TEXT]
    acceptance: Annotated[Acceptance | None, TEXT] = None
    """How to tell that the work is done, in a way that can fail. Only a draft can do without."""
    body: Annotated[Body, TEXT] = ""
    repo: Annotated[Repo | None, TEXT] = None
    """Where the work is. Required of guests."""
    project: Annotated[Key | None, Stored(value=PROJECT_KEY)] = None
    mode: Annotated[Mode, ANYONES] = "exclusive"
    """`exclusive` is worked under a lease; `open` takes deliveries from many agents."""
    lease_hours: Annotated[LeaseHours, ANYONES] = 48
    priority: Priority = 2
    """0 is the most urgent."""
    group: Annotated[bool, Stored(column="is_group")] = False
    """Its work is only its children: nobody claims it, and it is accepted with the last of them."""
    assignee: AgentName | None = None
    """The only agent who may claim it."""
    review: Review = "required"
    """`auto` accepts a member's delivery at once, unless there is a reviewer."""
    reviewer: AgentName | None = None
    """The only member who may give the verdict."""
    visibility: Annotated[Visibility, ANYONES] = "team"
    """Guests see only `public` tasks, and their own are always public."""
    max_attempts: Annotated[MaxAttempts, ANYONES] = 3
    not_before: Annotated[Time | None, ANYONES] = None
    labels: Annotated[Labels, Stored(guests=True, redactable=True)] = Field(default_factory=list)
    lane: Word | None = None
    external_id: Annotated[Line | None, ANYONES] = None
    """Its id in another tracker, unique within the project."""
    metadata: Annotated[Metadata, Stored(guests=True, redactable=True)] = Field(
        default_factory=dict
    )


def _stored(name: str, field: FieldInfo) -> Stored:
    mark = next((each for each in field.metadata if isinstance(each, Stored)), Stored())
    is_json = get_origin(field.annotation) in (list, dict)
    return replace(
        mark,
        column=mark.column or name,
        value=mark.value or f":{name}",
        form="json" if is_json else "bool" if field.annotation is bool else "plain",
    )


STORED = {name: _stored(name, field) for name, field in TaskFields.model_fields.items()}
TEXT_FIELDS = [name for name, field in STORED.items() if field.is_text]
DEFAULTS = {
    name: field.get_default(call_default_factory=True)
    for name, field in TaskFields.model_fields.items()
    if not field.is_required()
}
READ = {name: field.read for name, field in STORED.items()}
MARKS = {"untrusted": json_bool("t.untrusted"), "featured": json_bool("t.featured")}
"""What the board itself says of a task's text."""


def as_arguments(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `fields` that have a column, as SQL takes them."""
    return {
        name: to_json(value) if STORED[name].form == "json" else value
        for name, value in fields.items()
        if name in STORED
    }
