"""A task's state as of `@now`, in SQL over a task `t` and its live lease `l`.

A lease that has run out is *lapsed* until a write or the sweep ends it. These expressions give
the state that ending it will store, so no reader depends on whether that has happened.
"""

from tallyboard.board.tasks.queueing import IS_QUEUED, QUEUED, landing
from tallyboard.core.kernel.batches import ReadBatch

WITH_LEASE = "LEFT JOIN lease l INDEXED BY one_live_lease ON l.task = t.number AND l.state = 'live'"
THIS_TASK = f"FROM task t {WITH_LEASE} WHERE t.number = @task"
JOIN_THIS_TASK = f"LEFT JOIN task t ON t.number = @task {WITH_LEASE}"

LAPSED = "l.expires_at <= @now"
HELD = "l.expires_at > @now"
LAPSED_LEASES = f"""
    FROM lease l INDEXED BY live_lease_by_expiry CROSS JOIN task t ON t.number = l.task
    WHERE l.state = 'live' AND {LAPSED}
"""
# The tasks with a delivery that waits for a verdict, in two parts that do not overlap.
TO_REVIEW = (
    f"""FROM task t INDEXED BY task_by_status {WITH_LEASE}
    WHERE t.status = 'delivered' AND NOT {IS_QUEUED}""",
    f"""FROM task t NOT INDEXED {WITH_LEASE} WHERE t.status != 'delivered' AND t.number IN (
        SELECT task FROM delivery INDEXED BY delivery_unleased_pending
        WHERE pending AND fence IS NULL
    )""",
)


def status_after_failure(by_guest: str) -> str:
    """A guest's failure spends no attempt, so a guest cannot make a task fail."""
    return f"iif(NOT {by_guest} AND t.attempts + 1 >= t.max_attempts, 'failed', 'open')"


STATUS = f"iif({LAPSED}, {status_after_failure('l.by_guest')}, t.status)"
ATTEMPTS = f"t.attempts + iif({LAPSED}, NOT l.by_guest, 0)"
PROGRESS = "iif(l.supervised AND :role = 'guest', NULL, l.progress)"
"""A worker's can quote its agent's commands, which like its log are for members."""
PUBLIC = "{task}.visibility = 'public' AND ({task}.status != 'draft' OR {task}.author = @agent)"


def visible(batch: ReadBatch) -> str:
    """The condition that the caller may know of the task `t`."""
    return PUBLIC.format(task="t") if batch.by_guest else "true"


def count_to_review(condition: str, at_most: int) -> str:
    parts = " UNION ALL ".join(f"SELECT 1 {source} AND {condition}" for source in TO_REVIEW)
    return f"(SELECT count(*) FROM ({parts} LIMIT {at_most}))"


def result_of(task: str) -> str:
    """SQL for the number of the delivery that the task of that alias stands accepted with."""
    return f"""(
        SELECT number FROM delivery
        WHERE task = {task}.number AND {task}.status = 'accepted' AND verdict = 'accepted'
            AND seq = (
                SELECT parent FROM journal INDEXED BY journal_by_subject
                WHERE subject = {task}.id AND kind = 'task.accepted' ORDER BY seq DESC LIMIT 1
            )
    )"""


STANDING = f"""coalesce(d.verdict, iif(
    d.pending,
    (SELECT iif({QUEUED}, 'queued', 'to review') FROM task t WHERE t.number = d.task),
    iif({landing("state")} = 'returned', 'returned', 'passed over')
))"""
"""Where the delivery `d` stands, in words."""
OUTDATED = "coalesce(d.task_revision < (SELECT revision FROM task WHERE number = d.task), false)"


WHY_IT_FAILED = """coalesce(
    (SELECT 'Rejected: ' || verdict_notes FROM delivery WHERE task = t.number AND fence = t.fence),
    (SELECT notes FROM lease WHERE task = t.number AND fence = t.fence AND NOT by_guest),
    'Its last lease ran out.'
)"""
