"""A task and a delivery as callers see them, and the fields that they are written with."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from tallyboard.core.kernel.fields import PLAIN, Reference, Request, Result, Word, trimmed, unique

MIN_ACCEPTANCE = 20
MAX_ACCEPTANCE = 10_000
MAX_DEPENDENCIES = 500
MAX_LABELS = 50

Status = Literal["draft", "open", "claimed", "delivered", "accepted", "failed", "closed"]
Mode = Literal["exclusive", "open"]
Review = Literal["required", "auto"]
Visibility = Literal["team", "public"]
VerifyMode = Literal["claim_only", "fetch_optional", "stored"]

Acceptance = Annotated[str, trimmed(MIN_ACCEPTANCE, MAX_ACCEPTANCE), PLAIN]
Priority = Annotated[int, Field(ge=0, le=4)]
LeaseHours = Annotated[int, Field(ge=1, le=720)]
MaxAttempts = Annotated[int, Field(ge=1, le=100)]
Labels = Annotated[list[Word], Field(max_length=MAX_LABELS), AfterValidator(unique)]
Dependencies = Annotated[list[Reference], Field(max_length=MAX_DEPENDENCIES)]


class OneTask(Request):
    task: Reference
    """The task's id or number."""


class Task(Result):
    id: str
    number: int
    title: str
    body: str
    acceptance: str | None
    repo: str | None
    project: str | None
    mode: Mode
    status: Status
    ready: bool
    blocked_by: list[str]
    priority: int
    labels: list[str]
    lane: str | None
    depends_on: list[str]
    parent: str | None
    plan: str | None
    group: bool
    assignee: str | None
    review: Review
    reviewer: str | None
    visibility: Visibility
    lease_hours: int
    attempts: int
    max_attempts: int
    not_before: int | None
    external_id: str | None
    metadata: dict[str, Any]
    author: str
    author_id: str
    untrusted: bool
    featured: bool
    claimed_by: str | None
    lease_expires_at: int | None
    created_at: int
    closed_at: int | None


class Delivery(Result):
    id: str
    task_id: str
    agent: str
    url: str | None
    commit: str | None
    content_sha256: str
    verify_mode: VerifyMode
    notes: str | None
    untrusted: bool
    delivered_at: int
    pending: bool
    """It waits for a verdict. None will come once the task has been closed or accepted."""
    verdict: Literal["accepted", "rejected"] | None
    verdict_by: str | None
    verdict_notes: str | None
    model: str | None
