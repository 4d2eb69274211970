"""What each attempt has spent, as its worker reports it, and the caps on that."""

from typing import Annotated

from pydantic import Field

from tallyboard.board.projects.keys import PROJECT_KEY, OneProject, use_project
from tallyboard.board.tasks.holds import STOP
from tallyboard.board.tasks.reports import Spent, stored
from tallyboard.board.tasks.status import THIS_TASK
from tallyboard.board.tasks.supervision import OfAttempt, find_attempt, note_attempt
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import MAX_INTEGER, Line, Request, Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation

DAY_SECONDS = 86400

Dollars = Annotated[float, Field(gt=0, le=1_000_000_000)]


class ReportUsage(OfAttempt):
    usage: Spent
    """All that the attempt has spent so far."""
    model: Line | None = None


class UsageNoted(Result):
    stop: str | None
    """As in a renewal."""


class CapFields(Request):
    max_cost: Dollars | None = None
    """USD for the project, in any 24 hours."""
    max_tokens: Annotated[int, Field(gt=0, le=MAX_INTEGER)] | None = None
    """Input and output tokens for the project, in any 24 hours."""
    max_task_cost: Dollars | None = None
    """USD for all of one task's attempts and reviews."""


class SetCaps(CapFields, OneProject):
    pass


class Caps(Result):
    project: str
    max_cost: float | None
    max_tokens: int | None
    max_task_cost: float | None
    until: int | None
    """A cap on 24 hours has been reached, and nothing starts before this time."""


CAPS = json_object(
    "c", "project max_cost max_tokens max_task_cost", until="iif(c.until > @now, c.until, NULL)"
)
TOKENS = "coalesce(input_tokens, 0) + coalesce(output_tokens, 0)"
IN_THE_LAST_DAY = f"FROM attempt WHERE project = c.project AND at > @now - {DAY_SECONDS}"


def _work_out_the_wait(batch: WriteBatch, project: str) -> None:
    """Stored, so that deciding whether a task is ready adds up nothing but its own cost."""
    batch.run(f"""
        UPDATE cap AS c SET until = (
            SELECT max(at) + {DAY_SECONDS} FROM (
                SELECT at, total(cost_usd) OVER since AS cost, total({TOKENS}) OVER since AS tokens
                {IN_THE_LAST_DAY} WINDOW since AS (ORDER BY at DESC)
            ) WHERE round(cost, 6) >= c.max_cost OR tokens >= c.max_tokens
        ) WHERE project = {project}
    """)


def record_usage(
    batch: WriteBatch, usage: Spent | None, model: str | None = None, review: int | None = None
) -> None:
    """For this task's lease under `:fence`, or else its latest. A guest's counts against no cap."""
    if usage is None:
        return
    fence = "(SELECT coalesce(:fence, fence) FROM task WHERE number = @task AND mode != 'open')"
    if not review:
        batch.run(
            f"UPDATE lease SET usage = :usage WHERE task = @task AND fence = {fence}",
            usage=stored(usage),
        )
    if not batch.by_guest:
        batch.bind(**dict(usage), spent_by=model)
        spent = {name: f":{name}" for name in Spent.model_fields} | {"model": ":spent_by"}
        note_attempt(batch, fence, review, **spent)
        _work_out_the_wait(batch, "(SELECT project FROM task WHERE number = @task)")


def forgive_cost(batch: WriteBatch) -> None:
    """Let this task spend its cap once more."""
    batch.run("UPDATE attempt SET forgiven = true WHERE task = @task")


@operation("POST /v1/tasks/{task}/usage", role=Role.MEMBER, repeatable=True)
def report_usage(batch: WriteBatch, request: ReportUsage) -> Answer[UsageNoted]:
    """Say what your attempt has spent so far. It counts against the project's caps at once."""
    find_attempt(batch, request)
    record_usage(batch, request.usage, request.model, request.review)
    return Answer(UsageNoted, json_object(stop=f"(SELECT {STOP} {THIS_TASK})"))


@operation("PUT /v1/projects/{project}/caps", role=Role.MEMBER, repeatable=True)
def set_caps(batch: WriteBatch, request: SetCaps) -> Answer[Caps]:
    """Replace a project's caps. At a cap, nothing new starts, and workers save their work."""
    batch.bind(**dict(request))
    use_project(batch, request.project)
    names, values = ", ".join(CapFields.model_fields), ":max_cost, :max_tokens, :max_task_cost"
    this = f"FROM cap c WHERE c.project = {PROJECT_KEY}"
    batch.run(f"INSERT OR IGNORE INTO cap (project) VALUES ({PROJECT_KEY})")
    batch.run(f"""
        UPDATE cap SET ({names}) = ({values})
        WHERE project = {PROJECT_KEY} AND ({names}) IS NOT ({values})
    """)
    body = json_object("c", " ".join(CapFields.model_fields), key="c.project")
    batch.record("project.edited", "'project:' || c.project", body, f"{this} AND changes()")
    _work_out_the_wait(batch, PROJECT_KEY)
    return Answer(Caps, f"(SELECT {CAPS} {this})")
