"""The attempts that workers run: whose each is, and which member its agent acts as."""

from tallyboard.board.tasks.access import find_task, rule
from tallyboard.board.tasks.models import OneTask
from tallyboard.board.tasks.queueing import review_duty
from tallyboard.board.tasks.status import HELD
from tallyboard.core.kernel.batches import WriteBatch
from tallyboard.core.kernel.fields import Count
from tallyboard.core.store.guards import Guard, refuse


class OfAttempt(OneTask):
    fence: Count
    """That of your lease, which may have ended, or of the lease whose work you review."""
    review: Count | None = None
    """For a review: the fence of your duty `review-N`, where N is the task's number."""


_MY_LEASE = "FROM lease l WHERE task = @task AND fence = :fence AND agent = @agent"
_MY_REVIEW = f"""{review_duty("@task")} AND holder = @agent AND fence = :review
    AND EXISTS (SELECT 1 FROM delivery WHERE task = @task AND fence = :fence)"""
HELD_THAT_LEASE = Guard(
    f"EXISTS (SELECT 1 {_MY_LEASE})",
    refuse("NO_LEASE", "You have held no lease on task {task} under fence {fence}."),
)
HELD_THAT_REVIEW = Guard(
    f"EXISTS (SELECT 1 {_MY_REVIEW})",
    refuse("NO_LEASE", "You do not hold the duty to review task {task} under fence {review}."),
)
THIS_ATTEMPTS_TASK = """(
    SELECT task FROM attempt INDEXED BY attempt_by_session WHERE session = @agent AND review = 0
)"""
IS_THE_ATTEMPTS_OWN = rule(
    f"""{HELD} AND EXISTS (
        SELECT 1 FROM attempt WHERE task = t.number AND fence = l.fence AND review = 0
            AND session = @agent
    )""",
    refuse("FORBIDDEN", "An attempt's key can do this only to the task that it works on."),
    "NULL",
)


def find_attempt(batch: WriteBatch, request: OfAttempt) -> None:
    batch.bind(fence=request.fence, review=request.review)
    find_task(batch, request.task)
    batch.require(HELD_THAT_REVIEW if request.review else HELD_THAT_LEASE)


def ends_at(request: OfAttempt) -> str:
    """SQL for when the attempt ends unless it is renewed. Null if its lease has been ended."""
    source = _MY_REVIEW if request.review else f"{_MY_LEASE} AND state = 'live' AND supervised"
    return f"(SELECT expires_at {source})"


def note_attempt(batch: WriteBatch, fence: str, review: int | None = None, **values: str) -> None:
    """Set columns of this task's attempt under `fence`. All are SQL, and a null changes nothing."""
    values = {"at": "@now", **values}
    changes = ", ".join(f"{name} = coalesce(excluded.{name}, {name})" for name in values)
    batch.run(f"""
        INSERT INTO attempt (task, fence, review, project, agent, {", ".join(values)})
        SELECT t.number, {fence}, {":review" if review else 0}, t.project, @agent,
            {", ".join(values.values())}
        FROM task t WHERE t.number = @task AND {fence} NOT NULL
        ON CONFLICT DO UPDATE SET {changes}
    """)


def keep_to_own_task(batch: WriteBatch) -> None:
    if batch.by_attempt:
        batch.require(IS_THE_ATTEMPTS_OWN)
