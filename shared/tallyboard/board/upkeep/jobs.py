"""The registry of upkeep jobs. No rule depends on one having run: they only tidy."""

from collections.abc import Callable
from dataclasses import dataclass

from tallyboard.board.ledger.sealing import ROWS_PER_STEP, seal_step
from tallyboard.board.memory.captures import make_episodes
from tallyboard.board.memory.conflicts import raise_conflicts
from tallyboard.board.memory.consolidation import (
    archive_duplicates,
    fill_vectors,
    promote_candidates,
)
from tallyboard.board.memory.synthesis import keep_syntheses
from tallyboard.board.plans.deciding import settle_gates
from tallyboard.board.tasks.attempts import end_lapsed_leases
from tallyboard.board.upkeep.counting import count_activity
from tallyboard.core.kernel.batches import WriteBatch


@dataclass(frozen=True)
class Job:
    name: str
    interval_seconds: int
    step: Callable[[WriteBatch, int], str | None]
    """Deals with at most so many rows. It returns their count, or its last statement has it."""
    rows: int = 1000
    """How many a step takes. A step is one batch, and holds the write lock."""


def _delete_expired(table: str, key: str) -> Callable[[WriteBatch, int], None]:
    def step(batch: WriteBatch, limit: int) -> None:
        expired = f"SELECT {key} FROM {table} WHERE expires_at <= @now LIMIT {limit}"
        batch.run(f"DELETE FROM {table} WHERE {key} IN ({expired})")

    return step


# In this order, so that one sweep takes a capture all the way, and compares no duplicate.
MEMORY_JOBS = (
    Job("captures", 60, make_episodes, rows=1),
    Job("syntheses", 60, keep_syntheses, rows=10),
    Job("duplicates", 60, archive_duplicates),
    Job("candidates", 60, promote_candidates),
    Job("conflicts", 60, raise_conflicts, rows=25),
    Job("vectors", 60, fill_vectors, rows=50),
)

JOBS = (
    Job("leases", 60, end_lapsed_leases),
    Job("gates", 60, settle_gates),
    Job("notes", 600, _delete_expired("note", "number")),
    Job("idempotency", 600, _delete_expired("idempotency", "rowid")),
    Job("rates", 3600, _delete_expired("rate", "bucket")),
    Job("stories", 600, _delete_expired("story", "number")),
    Job("claims", 600, _delete_expired("claim", "number")),
    *MEMORY_JOBS,
    Job("activity", 60, count_activity),
    Job("seal", 60, seal_step, rows=ROWS_PER_STEP),
)
