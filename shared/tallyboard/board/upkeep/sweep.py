"""Running the upkeep jobs, and recording each run."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from tallyboard.board.upkeep.jobs import JOBS, Job
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import (
    Answer,
    ReadBatch,
    Runner,
    WriteBatch,
    json_array,
    json_object,
)
from tallyboard.core.kernel.fields import Nothing, Result, to_json
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation

log = logging.getLogger(__name__)

STEPS_PER_RUN = 20
SECONDS_PER_RUN = 5  # After which a job starts no further step.
RUNS_KEPT = 50
EARLY_SECONDS = 5  # A schedule that fires a moment early should not miss a whole interval.


class JobRun(Result):
    job: str
    at: int
    examined: int
    changed: int
    more: bool
    """It stopped at its bound, and is due again at once."""
    error: str | None


class Swept(Result):
    jobs: list[JobRun]


class Due(Result):
    names: list[str]


JOB_RUN = json_object("r", "job at examined changed more error")


def sweep(board: Runner, jobs: Sequence[Job] = JOBS, everything: bool = False) -> Swept:
    """Run the jobs that are due. Each step is atomic, so overlapping sweeps share the work."""
    if not everything:
        due = board.read(lambda batch: _due(batch, jobs)).names
        jobs = [job for job in jobs if job.name in due]
    return Swept(jobs=[_run(board, job) for job in jobs])


def sweep_quietly(board: Runner) -> None:
    """Sweep on behalf of a caller whose own work must not fail with it."""
    try:
        sweep(board)
    except Exception as error:
        log.warning("The sweep could not run: %s", error)


def _due(batch: ReadBatch, jobs: Sequence[Job]) -> Answer[Due]:
    batch.bind(intervals=to_json({job.name: job.interval_seconds for job in jobs}))
    source = f"""
        FROM json_each(:intervals) j
        LEFT JOIN job_run r ON r.id = (SELECT max(id) FROM job_run WHERE job = j.key)
        WHERE r.id IS NULL OR r.more OR r.at + j.value - {EARLY_SECONDS} <= @now
    """
    return Answer(Due, json_object(names=json_array("j.key", source)))


def _run(board: Runner, job: Job) -> JobRun:
    changed, deadline = 0, time.monotonic() + SECONDS_PER_RUN
    try:
        for _ in range(STEPS_PER_RUN):
            run = board.write(lambda batch: _step(batch, job))
            changed += run.changed
            if not run.more or time.monotonic() > deadline:
                break
    except Exception as error:
        is_a_crash = not isinstance(error, TallyError)
        log.error("The upkeep job %s failed: %s", job.name, error, exc_info=is_a_crash)
        reason = f"{type(error).__name__}: {error}"[:500]
        run = JobRun(job=job.name, at=board.now(), examined=0, changed=0, more=False, error=reason)
        with suppress(TallyError):
            board.write(lambda batch: _record(batch, job, "0", reason))
    return run.model_copy(update={"examined": changed, "changed": changed})


def _step(batch: WriteBatch, job: Job) -> Answer[JobRun]:
    return _record(batch, job, job.step(batch, job.rows) or "changes()", None)


def _record(batch: WriteBatch, job: Job, count: str, error: str | None) -> Answer[JobRun]:
    batch.bind(job=job.name, error=error)
    batch.run(f"""
        INSERT INTO job_run (job, at, examined, changed, more, error)
        VALUES (:job, @now, {count}, {count}, {count} >= {job.rows}, :error)
    """)
    latest = "FROM job_run r WHERE job = :job ORDER BY id DESC"
    batch.run(f"DELETE FROM job_run WHERE id IN (SELECT id {latest} LIMIT -1 OFFSET {RUNS_KEPT})")
    return Answer(JobRun, f"(SELECT {JOB_RUN} {latest} LIMIT 1)")


@operation("POST /v1/admin/sweep", role=Role.OPERATOR)
def run_sweep(batch: ReadBatch, request: Nothing) -> Answer[Swept]:
    """Run every upkeep job now, due or not."""
    return Answer(Swept, "'{}'", lambda _: sweep(batch.board, everything=True))
