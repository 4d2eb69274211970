"""The registry of upkeep jobs. No rule depends on one having run: they only tidy."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from tallyboard.board.ledger import ROWS_PER_STEP
from tallyboard.core.kernel.batches import WriteBatch

Step = Callable[[WriteBatch, int], str | None]
"""Deals with at most so many rows. It returns their count, or its last statement has it."""


@dataclass(frozen=True)
class Job:
    name: str
    interval_seconds: int
    step: Step
    rows: int = 1000
    """How many a step takes. A step is one batch, and holds the write lock."""


def _step_in(module: str, function: str) -> Step:
    """Imported when it runs. Every command on a file asks what is due, and mostly nothing is."""

    def step(batch: WriteBatch, limit: int) -> str | None:
        found: Step = getattr(import_module(f"tallyboard.board.{module}"), function)
        return found(batch, limit)

    return step


def _delete_expired(table: str, key: str) -> Step:
    def step(batch: WriteBatch, limit: int) -> None:
        expired = f"SELECT {key} FROM {table} WHERE expires_at <= @now LIMIT {limit}"
        batch.run(f"DELETE FROM {table} WHERE {key} IN ({expired})")

    return step


# In this order, so that one sweep takes a capture all the way, and compares no duplicate.
MEMORY_JOBS = (
    Job("captures", 60, _step_in("memory.captures", "make_episodes"), rows=1),
    Job("syntheses", 60, _step_in("memory.synthesis", "keep_syntheses"), rows=10),
    Job("duplicates", 60, _step_in("memory.consolidation", "archive_duplicates")),
    Job("candidates", 60, _step_in("memory.consolidation", "promote_candidates")),
    Job("conflicts", 60, _step_in("memory.conflicts", "raise_conflicts"), rows=25),
    Job("vectors", 60, _step_in("memory.consolidation", "fill_vectors"), rows=50),
)

JOBS = (
    Job("leases", 60, _step_in("tasks.attempts", "end_lapsed_leases")),
    Job("gates", 60, _step_in("plans.deciding", "settle_gates")),
    Job("notes", 600, _delete_expired("note", "number")),
    Job("idempotency", 600, _delete_expired("idempotency", "rowid")),
    Job("rates", 3600, _delete_expired("rate", "bucket")),
    Job("stories", 600, _delete_expired("story", "number")),
    Job("claims", 600, _delete_expired("claim", "number")),
    Job("logs", 3600, _delete_expired("log", "rowid"), rows=200),
    Job("troubles", 3600, _delete_expired("trouble", "rowid")),
    *MEMORY_JOBS,
    Job("activity", 60, _step_in("upkeep.counting", "count_activity")),
    Job("seal", 60, _step_in("ledger.sealing", "seal_step"), rows=ROWS_PER_STEP),
)
