"""Bringing a campaign's tasks into line with a new declaration of it."""

from tallyboard.board.plans.steps import DECLARED, WANTED_EDGES
from tallyboard.board.tasks.attempts import STATE, start_over, take_back
from tallyboard.board.tasks.graph import LINKS
from tallyboard.board.tasks.holds import ask_again
from tallyboard.board.tasks.posting import MARKS
from tallyboard.board.tasks.queue import PLAN_ID
from tallyboard.core.kernel.batches import WriteBatch, json_object
from tallyboard.core.store.guards import finds_none, refuse

TEXTS = ("title", "body", "acceptance", "lane")
IN_PLAN = f"SELECT task FROM step WHERE plan = {PLAN_ID}"
_DIFFERS = " OR ".join(f"t.{name} IS NOT n.value ->> '{name}'" for name in TEXTS)
# Text that was edited on the board stays until the declaration's own changes.
REWORDED = f"""
    SELECT t.number FROM {DECLARED} CROSS JOIN task t ON t.number = s.task
    WHERE t.status != 'accepted' AND s.declared != n.value ->> 'declared' AND ({_DIFFERS})
"""
EDGES = f"""
    SELECT waiter, blocker FROM edge
    WHERE kind = 'dependency' AND waiter IN (SELECT s.task FROM {DECLARED})
        AND blocker IN ({IN_PLAN})
"""
RELINKED = f"""
    SELECT waiter FROM ({EDGES} EXCEPT {WANTED_EDGES})
    UNION SELECT waiter FROM ({WANTED_EDGES} EXCEPT {EDGES})
"""
# The declaration has no cycle, but one can close through a task that is outside it.
ACYCLIC = finds_none(
    f"""
    WITH RECURSIVE reached (start, number) AS (
        SELECT waiter, blocker FROM edge WHERE waiter IN ({IN_PLAN}) AND blocker NOT IN ({IN_PLAN})
        UNION
        SELECT start, e.blocker FROM reached CROSS JOIN edge e ON e.waiter = reached.number
    )
    SELECT start FROM reached WHERE start = number
    """,
    refuse("CYCLE", "Task {detail} would wait for itself, through a task outside the campaign."),
)
DROPPED = f"{IN_PLAN} EXCEPT SELECT s.task FROM {DECLARED}"


def _chosen(batch: WriteBatch, tasks: str) -> str:
    """Note `tasks` now, for the statements that go on to change what picked them."""
    batch.run(f"UPDATE op SET chosen = (SELECT json_group_array(number) FROM task t WHERE {tasks})")
    return "SELECT value FROM json_each(@chosen)"


def move(batch: WriteBatch, tasks: str, kind: str, status: str, **more: str) -> None:
    """Give the tasks `t` that match `tasks` a status. Any lease on them ends."""
    chosen = _chosen(batch, tasks)
    take_back(batch, f"l.task IN ({chosen})", "The campaign changed.")
    batch.run(f"UPDATE delivery SET pending = false WHERE task IN ({chosen}) AND pending")
    batch.run(f"""
        UPDATE task SET status = '{status}',
            closed_at = {"@now" if status in ("closed", "accepted") else "NULL"},
            accepted_at = {"@now" if status == "accepted" else "NULL"}
        WHERE number IN ({chosen})
    """)
    body = json_object("t", STATE, **more)
    batch.record(kind, "t.id", body, f"FROM task t WHERE t.number IN ({chosen})")


def update_steps(batch: WriteBatch) -> None:
    """Bring the tasks that the plan had into line with the declaration."""
    chosen = _chosen(batch, f"t.number IN ({REWORDED} UNION {RELINKED})")
    ask_again(batch, REWORDED)
    start_over(batch, REWORDED)
    changes = ", ".join(f"{name} = n.value ->> '{name}'" for name in TEXTS)
    batch.run(f"""
        UPDATE task SET {changes}, featured = false FROM {DECLARED}
        WHERE task.number = s.task AND s.task IN ({REWORDED})
    """)
    batch.run(f"""
        INSERT OR IGNORE INTO edge (waiter, kind, blocker)
        SELECT waiter, 'dependency', blocker FROM ({WANTED_EDGES})
    """)
    batch.run(f"""
        DELETE FROM edge
        WHERE kind = 'dependency' AND (waiter, blocker) IN ({EDGES} EXCEPT {WANTED_EDGES})
    """)
    batch.require(ACYCLIC)
    body = json_object(
        "t", " ".join(TEXTS), featured=MARKS["featured"], depends_on=LINKS["depends_on"]
    )
    batch.record("task.edited", "t.id", body, f"FROM task t WHERE t.number IN ({chosen})")

    # A step is `dropped` while it is left out, so that one that someone closed stays closed.
    was = f"SELECT s.task FROM {DECLARED} WHERE n.value ->> 'owner' IS {{}} AND ({{}})"
    to_run = was.format("NULL", "s.owner NOT NULL OR s.reported = 'dropped'")
    to_await = was.format("NOT NULL", "s.owner IS NULL OR s.reported = 'dropped'")
    unfinished = "t.status != 'accepted'"
    move(batch, f"t.number IN ({to_run}) AND {unfinished}", "task.reopened", "open")
    move(batch, f"t.number IN ({to_await}) AND {unfinished}", "task.edited", "draft")
    move(batch, f"t.number IN ({DROPPED}) AND t.closed_at IS NULL", "task.closed", "closed")
    batch.run(f"UPDATE step SET reported = 'dropped' WHERE task IN ({chosen})")
    batch.run(f"""
        UPDATE step SET rank = n.value ->> 'rank', owner = n.value ->> 'owner',
            reported = nullif(step.reported, 'dropped'), declared = n.value ->> 'declared'
        FROM json_each(:steps) n WHERE step.plan = {PLAN_ID} AND step.key = n.value ->> 'key'
    """)
