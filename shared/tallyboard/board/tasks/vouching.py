"""The operator vouching for others' words: on the landing page, and as trusted input."""

from tallyboard.board.tasks.access import find_task, rule
from tallyboard.board.tasks.attempts import record_task
from tallyboard.board.tasks.fields import MARKS
from tallyboard.board.tasks.models import OneTask, Task
from tallyboard.board.tasks.status import STATUS, WITH_LEASE
from tallyboard.board.tasks.verdicts import DELIVERY_EXISTS
from tallyboard.board.tasks.view import answer_task
from tallyboard.core.kernel.batches import Answer, ReadBatch, WriteBatch, json_array, json_object
from tallyboard.core.kernel.fields import Result, Time, Title, Word
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.store.guards import refuse

MAX_FEATURED = 50


class FeatureTask(OneTask):
    title: Title | None = None
    """The title that you read. If it has changed since, nothing is featured."""
    featured: bool = True
    """False takes the task off the landing page."""


class TrustTask(OneTask):
    delivery_id: Word | None = None
    """Clear the mark on this delivery instead of the task."""
    read_at: Time | None = None
    """When you read the task. If its author has changed it since, the mark stays."""


class FeaturedTask(Result):
    number: int
    title: str


class Featured(Result):
    tasks: list[FeaturedTask]


IS_PUBLIC = rule(
    "t.visibility = 'public' OR NOT :featured",
    refuse("CONFLICT", "Task {task} is the team's. Make it public first."),
)
TITLE_IS_UNCHANGED = rule(
    "t.title = coalesce(:title, t.title)",
    refuse("CONFLICT", "Task {task} has another title now. Read it again."),
)
IS_AS_IT_WAS_READ = rule(
    """NOT EXISTS (
        SELECT 1 FROM journal WHERE subject = t.id AND actor = t.author AND at >= :read_at
    )""",
    refuse("CONFLICT", "Task {task} has changed since then. Read it again."),
)


@operation("POST /v1/tasks/{task}/feature", role=Role.OPERATOR)
def feature_task(batch: WriteBatch, request: FeatureTask) -> Answer[Task]:
    """Adopt a public task's title for the landing page, until someone else changes it."""
    batch.bind(**dict(request))
    find_task(batch, request.task)
    batch.require(IS_PUBLIC, TITLE_IS_UNCHANGED)
    batch.run("UPDATE task SET featured = :featured WHERE number = @task")
    record_task(batch, "task.edited", json_object(featured=MARKS["featured"]))
    return answer_task(batch)


@operation("POST /v1/tasks/{task}/trust", role=Role.OPERATOR)
def trust_task(batch: WriteBatch, request: TrustTask) -> Answer[Task]:
    """Clear the `untrusted` mark on a task or a delivery. A guest's next edit sets it again."""
    batch.bind(**dict(request))
    find_task(batch, request.task)
    if request.delivery_id:
        batch.require(DELIVERY_EXISTS)
        batch.run("UPDATE delivery SET untrusted = false WHERE id = :delivery_id")
        record_task(batch, "delivery.trusted", json_object(delivery_id=":delivery_id"))
    else:
        batch.require(IS_AS_IT_WAS_READ)
        batch.run("UPDATE task SET untrusted = false WHERE number = @task")
        record_task(batch, "task.edited", json_object(untrusted=MARKS["untrusted"]))
    return answer_task(batch)


def featured_tasks(batch: ReadBatch) -> Answer[Featured]:
    """The open public tasks whose titles are the operator's words, most urgent first."""
    source = f"""
        FROM task t INDEXED BY task_public {WITH_LEASE}
        WHERE t.visibility = 'public' AND t.status IN ('open', 'claimed') AND t.featured
            AND {STATUS} = 'open'
        ORDER BY t.priority, t.number DESC LIMIT {MAX_FEATURED}
    """
    return Answer(Featured, json_object(tasks=json_array(json_object("t", "number title"), source)))
