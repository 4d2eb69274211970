"""How an attempt ends: the lease is closed, and a failure is counted and starts a backoff."""

from typing import Any, Literal

from tallyboard.board.tasks.status import LAPSED, status_after_failure
from tallyboard.core.kernel.batches import WriteBatch, json_object
from tallyboard.core.kernel.kinds import Kind

FIRST_BACKOFF_SECONDS = 5
MAX_BACKOFF_SECONDS = 600

Ending = Literal["expired", "failed", "released", "ended"]

# What a journal body holds of a task whose status has changed.
STATE = "status attempts wake_at closed_at held"
_ENDED = {name: f"l.{name}" for name in ("agent", "fence", "excuse")} | {
    "usage": "json(l.usage)",
    "ending": ":ending",
    "notes": ":notes",
}


def after_failure(by_guest: str, at: str) -> str:
    """The SET clause for a task `t` whose attempt failed at the time `at`."""
    backoff = f"min({FIRST_BACKOFF_SECONDS} << min(t.attempts, 20), {MAX_BACKOFF_SECONDS})"
    return f"""
        status = {status_after_failure(by_guest)},
        attempts = t.attempts + (NOT {by_guest}),
        wake_at = iif({by_guest}, t.wake_at, {at} + {backoff})
    """


def end_leases(batch: WriteBatch, which: str, ending: Ending, notes: str | None = None) -> None:
    """End the live leases `l` that match `which`, and hand their tasks back."""
    chosen = f"l.state = 'live' AND {which}"
    ended_at = "l.expires_at" if ending == "expired" else "@now"
    failure = ending in ("expired", "failed")
    changes = after_failure("l.by_guest", ended_at) if failure else "status = 'open'"
    batch.run(f"UPDATE task AS t SET {changes} FROM lease l WHERE t.number = l.task AND {chosen}")
    batch.record(
        "lease.expired" if ending == "expired" else "task.released",
        "t.id",
        json_object("t", STATE, **_ENDED),
        f"FROM lease l CROSS JOIN task t ON t.number = l.task WHERE {chosen}",
        actor="NULL" if ending == "expired" else "@agent",
        ending=ending,
        notes=notes,
    )
    batch.run(
        f"""
        UPDATE lease AS l SET state = :ending, ended_at = {ended_at}, notes = :notes
        WHERE {chosen}
        """,
        ending=ending,
        notes=notes,
    )


def take_back(batch: WriteBatch, which: str, notes: str, ending: Ending = "ended") -> None:
    """End the leases `l` that match `which`. Only one that had lapsed spends an attempt."""
    end_leases(batch, f"{which} AND {LAPSED}", "expired")
    end_leases(batch, which, ending, notes)


def start_over(batch: WriteBatch, tasks: str) -> None:
    """End any work on `tasks`, since it is on text that no longer stands. No attempt is spent."""
    take_back(batch, f"l.task IN ({tasks})", "The task's text changed. Take it again.")


def end_lapsed_lease(batch: WriteBatch) -> None:
    """End this task's lease if it has run out, so that the stored status is the true one."""
    end_leases(batch, f"l.task = @task AND {LAPSED}", "expired")


def end_lapsed_leases(batch: WriteBatch, limit: int) -> None:
    oldest = f"""
        SELECT task FROM lease l INDEXED BY live_lease_by_expiry
        WHERE state = 'live' AND {LAPSED} ORDER BY expires_at, task LIMIT {limit}
    """
    end_leases(batch, f"l.task IN ({oldest})", "expired")


def record_task(batch: WriteBatch, kind: Kind, body: str, **args: Any) -> None:
    """Journal a change to this task. `body` can name its columns as `t`."""
    batch.record(kind, "t.id", body, "FROM task t WHERE t.number = @task", **args)
