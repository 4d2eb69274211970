"""Running the memory's upkeep jobs on request, and seeing where they stand."""

from tallyboard.board.memory.conflicts import CONFLICTS, IS_OPEN
from tallyboard.board.memory.model import model_name
from tallyboard.board.upkeep.jobs import MEMORY_JOBS
from tallyboard.board.upkeep.sweep import JOB_RUN, JobRun, Swept, sweep
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import Nothing, Result, to_json
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation


class MemoryStatus(Result):
    active: int
    candidates: int
    open_conflicts: int
    waiting_captures: int
    model: str | None
    """The start of the model file's SHA-256. Null means that search is by keyword."""
    without_vectors: int
    jobs: list[JobRun]


@operation("GET /v1/memory/status", role=Role.MEMBER)
def memory_status(batch: ReadBatch, request: Nothing) -> Answer[MemoryStatus]:
    """Count the entries and what waits for consolidation, and see each job's last run."""
    batch.bind(model=model_name(batch.settings), jobs=to_json([job.name for job in MEMORY_JOBS]))
    last_runs = """FROM json_each(:jobs) j
        CROSS JOIN job_run r ON r.id = (SELECT max(id) FROM job_run WHERE job = j.value)"""
    status = json_object(
        active="(SELECT count(*) FROM entry WHERE status = 'active')",
        candidates="(SELECT count(*) FROM entry WHERE status = 'candidate')",
        open_conflicts=f"(SELECT count(*) {CONFLICTS} WHERE {IS_OPEN})",
        waiting_captures="(SELECT count(*) FROM capture)",
        model=":model",
        without_vectors="(SELECT count(*) FROM searchable WHERE (model = :model) IS NOT TRUE)",
        jobs=json_array(JOB_RUN, last_runs),
    )
    return Answer(MemoryStatus, status)


@operation("POST /v1/memory/consolidate", role=Role.MEMBER)
def consolidate(batch: ReadBatch, request: Nothing) -> Answer[Swept]:
    """Run the memory's upkeep jobs now. Repeat it while any says `more`."""
    return Answer(Swept, "'{}'", lambda _: sweep(batch.board, MEMORY_JOBS, everything=True))
