"""A task's state as of `@now`, in SQL over a task `t` and its live lease `l`.

A lease that has run out is *lapsed* until a write or the sweep ends it. These expressions give
the state that ending it will store, so no reader depends on whether that has happened.
"""

from functools import cache

from tallyboard.board.tasks.holds import ungated
from tallyboard.board.tasks.models import Task
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object

MAX_BLOCKERS_SHOWN = 100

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
    f"FROM task t INDEXED BY task_by_status {WITH_LEASE} WHERE t.status = 'delivered'",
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
UNBLOCKED = (
    f"t.blockers = 0 AND NOT t.is_group AND coalesce(t.not_before, 0) <= @now AND {ungated()}"
)
READY = f"{STATUS} = 'open' AND {UNBLOCKED}"
PUBLIC = "{task}.visibility = 'public' AND ({task}.status != 'draft' OR {task}.author = @agent)"


def visible(batch: ReadBatch) -> str:
    """The condition that the caller may know of the task `t`."""
    return PUBLIC.format(task="t") if batch.by_guest else "true"


def count_to_review(condition: str, at_most: int) -> str:
    parts = " UNION ALL ".join(f"SELECT 1 {source} AND {condition}" for source in TO_REVIEW)
    return f"(SELECT count(*) FROM ({parts} LIMIT {at_most}))"


def task_json(batch: ReadBatch) -> str:
    return _task_json(batch.by_guest)


def this_task(batch: ReadBatch) -> str:
    return f"json((SELECT {task_json(batch)} {THIS_TASK}))"


def answer_task(batch: ReadBatch) -> Answer[Task]:
    return Answer(Task, this_task(batch))


@cache
def _task_json(for_guest: bool) -> str:
    others = f"FROM edge e CROSS JOIN task o WHERE {PUBLIC.format(task='o') if for_guest else 1}"
    blockers = f"{others} AND e.waiter = t.number AND o.number = e.blocker"
    unaccepted = f"{blockers} AND o.status != 'accepted' AND t.blockers LIMIT {MAX_BLOCKERS_SHOWN}"
    return json_object(
        "t",
        """id number title body acceptance repo project mode priority lane assignee review reviewer
        visibility lease_hours max_attempts not_before external_id author untrusted featured
        created_at closed_at""",
        status=STATUS,
        ready=READY,
        attempts=ATTEMPTS,
        plan="NULL" if for_guest else "(SELECT plan FROM step WHERE task = t.number)",
        group="t.is_group",
        labels="json(t.labels)",
        metadata="json(t.metadata)",
        author_id="(SELECT id FROM agent WHERE name = t.author)",
        claimed_by=f"iif({HELD}, l.agent, NULL)",
        lease_expires_at=f"iif({HELD}, l.expires_at, NULL)",
        blocked_by=json_array("o.id", unaccepted),
        depends_on=f"json((SELECT json_group_array(o.id) {blockers} AND e.kind = 'dependency'))",
        parent=f"""(
            SELECT o.id {others} AND e.blocker = t.number AND e.kind = 'child'
                AND o.number = e.waiter
        )""",
    )


DELIVERY = json_object(
    "d",
    """id agent url content_sha256 verify_mode notes untrusted delivered_at pending verdict
    verdict_by verdict_notes model""",
    task_id="(SELECT id FROM task WHERE number = d.task)",
    commit="d.commit_id",
)
