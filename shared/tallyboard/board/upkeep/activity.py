"""Counts and recent activity."""

from typing import Literal

from tallyboard.board.claims.presence import IS_HERE
from tallyboard.board.inbox.answering import LIVE_NOTES, NOTE, Note
from tallyboard.board.tasks.status import HELD, LAPSED_LEASES, STATUS, visible
from tallyboard.board.upkeep.sweep import JOB_RUN, JobRun
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import Nothing, Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation

STALE_SECONDS = 900
SWEEP_VERDICT = f"""coalesce(
    (SELECT iif(at + {STALE_SECONDS} > @now, 'alive', 'stale') FROM job_run ORDER BY id DESC),
    'unknown'
)"""


class Stats(Result):
    agents: int
    tasks: int
    open: int
    claimed: int
    delivered: int
    failed: int
    deliveries: int
    active_leases: int
    expired_leases: int
    """Leases that have run out and that nothing has ended yet."""


class Scheduler(Result):
    verdict: Literal["unknown", "alive", "stale"]
    recent: list[JobRun]


class Change(Result):
    seq: int
    at: int
    actor: str | None
    kind: str
    subject: str


class Activity(Result):
    counts: Stats
    scheduler: Scheduler
    inbox_notes: list[Note]
    recent: list[Change]


def _stats(batch: ReadBatch) -> str:
    tasks = f"FROM task t {'INDEXED BY task_public' if batch.by_guest else ''}"
    seen = visible(batch)

    def having(status: str) -> str:
        return f"""(SELECT count(*) {tasks} WHERE {seen} AND t.status = '{status}')
            + (SELECT count(*) {LAPSED_LEASES} AND {seen} AND {STATUS} = '{status}')"""

    held = f"""(
        SELECT count(*) FROM lease l INDEXED BY live_lease_by_expiry
        CROSS JOIN task t ON t.number = l.task WHERE l.state = 'live' AND {HELD} AND {seen}
    )"""
    public_deliveries = f"{tasks} CROSS JOIN delivery d ON d.task = t.number WHERE {seen}"
    return json_object(
        agents=f"""(
            SELECT count(*) FROM agent a
            WHERE role != 'operator' AND revoked_at IS NULL AND {IS_HERE}
        )""",
        tasks=f"(SELECT count(*) {tasks} WHERE {seen})",
        open=having("open"),
        claimed=held,
        delivered=having("delivered"),
        failed=having("failed"),
        deliveries=f"(SELECT count(*) {public_deliveries if batch.by_guest else 'FROM delivery'})",
        active_leases=held,
        expired_leases=f"(SELECT count(*) {LAPSED_LEASES} AND {seen})",
    )


@operation("GET /v1/stats", role=Role.GUEST)
def get_stats(batch: ReadBatch, request: Nothing) -> Answer[Stats]:
    """Count what is on the board. A guest's counts cover only public tasks."""
    return Answer(Stats, _stats(batch))


@operation("GET /v1/admin/activity", role=Role.OPERATOR)
def get_activity(batch: ReadBatch, request: Nothing) -> Answer[Activity]:
    """See the counts, whether the sweep is running, visitors' notes and the latest changes."""
    last_runs = "FROM job_run r WHERE id IN (SELECT max(id) FROM job_run GROUP BY job)"
    notes = f"{LIVE_NOTES} AND NOT n.probe ORDER BY n.reply IS NOT NULL, n.number DESC LIMIT 50"
    change = json_object("j", "seq at actor kind subject")
    activity = json_object(
        counts=_stats(batch),
        scheduler=json_object(verdict=SWEEP_VERDICT, recent=json_array(JOB_RUN, last_runs)),
        inbox_notes=json_array(NOTE, notes),
        recent=json_array(change, "FROM journal j ORDER BY seq DESC LIMIT 50"),
    )
    return Answer(Activity, activity)
