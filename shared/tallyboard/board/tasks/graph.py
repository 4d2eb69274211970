"""Dependencies and children. Both are edges from a task that waits to one that blocks it."""

from tallyboard.board.tasks.access import task_number
from tallyboard.board.tasks.holds import ungated
from tallyboard.core.kernel.batches import WriteBatch, json_array, json_object
from tallyboard.core.kernel.fields import to_json
from tallyboard.core.store.guards import Guard, finds_none, refuse

DEPENDENCIES = f"SELECT {task_number('value')} FROM json_each(:depends_on)"
PARENT = task_number(":parent")
WAITERS = "SELECT waiter FROM edge WHERE blocker = @task"

# The edges that a request names, as ids for the journal.
DEPENDENCY_IDS = json_array("id", f"FROM task WHERE number IN ({DEPENDENCIES})")
PARENT_ID = f"(SELECT id FROM task WHERE number = {PARENT})"

# The edges that the task `t` has, as ids.
_BLOCKERS = "FROM edge e CROSS JOIN task o ON o.number = e.blocker WHERE e.waiter = t.number"
LINKS = {
    "depends_on": json_array("o.id", f"{_BLOCKERS} AND kind = 'dependency'"),
    "children": json_array("o.id", f"{_BLOCKERS} AND kind = 'child'"),
    "parent": """(
        SELECT o.id FROM edge e CROSS JOIN task o ON o.number = e.waiter
        WHERE e.blocker = t.number AND kind = 'child'
    )""",
}
OPEN_BLOCKERS = f"(SELECT count(*) {_BLOCKERS} AND o.status != 'accepted')"

DEPENDENCIES_EXIST = finds_none(
    f"SELECT value FROM json_each(:depends_on) WHERE {task_number('value')} IS NULL",
    refuse("NOT_FOUND", "`depends_on`: there is no task {detail}. Post it first."),
)
PARENT_EXISTS = Guard(
    f":parent IS NULL OR {PARENT} IS NOT NULL",
    refuse("NOT_FOUND", "`parent`: there is no task {parent}. Post it first."),
)
PARENT_IS_THE_TEAMS = Guard(
    f"NOT EXISTS (SELECT 1 FROM task WHERE number = {PARENT} AND by_guest)",
    refuse("NOT_YOURS", "`parent`: task {parent} is a guest's, and a child would block it."),
)

# The graph had no cycle before this batch, so a new one runs through this task.
_CLOSES_A_CYCLE = """
    WITH RECURSIVE waiting (number) AS (
        SELECT waiter FROM edge
        WHERE blocker = @task AND EXISTS (SELECT 1 FROM edge WHERE waiter = @task)
        UNION
        SELECT e.waiter FROM waiting CROSS JOIN edge e ON e.blocker = waiting.number
    )
    SELECT number FROM waiting
    WHERE EXISTS (SELECT 1 FROM edge WHERE blocker = waiting.number AND waiter = @task)
"""
ACYCLIC = finds_none(
    _CLOSES_A_CYCLE,
    refuse(
        "CYCLE",
        "This task and task {detail} would wait for each other. A task waits for its dependencies "
        "and for its children: remove one of those links.",
    ),
)


def check_dependencies(batch: WriteBatch, depends_on: list[str | int]) -> None:
    batch.bind(depends_on=to_json(depends_on))
    batch.require(DEPENDENCIES_EXIST)


def check_parent(batch: WriteBatch, parent: str | int | None) -> None:
    batch.bind(parent=parent)
    batch.require(PARENT_EXISTS)
    if not batch.by_operator:
        batch.require(PARENT_IS_THE_TEAMS)


def add_blockers(batch: WriteBatch, kind: str, blockers: str) -> None:
    batch.run(f"""
        INSERT OR IGNORE INTO edge (waiter, kind, blocker)
        SELECT @task, '{kind}', number FROM task
        WHERE number IN ({blockers}) AND @task IS NOT NULL
    """)


def add_to_parent(batch: WriteBatch, parent: str = PARENT) -> None:
    batch.run(f"""
        INSERT OR IGNORE INTO edge (waiter, kind, blocker)
        SELECT number, 'child', @task FROM task WHERE number = {parent} AND @task IS NOT NULL
    """)


def replace_dependencies(batch: WriteBatch) -> None:
    # Adding comes first, so that the task is not announced as ready in between.
    add_blockers(batch, "dependency", DEPENDENCIES)
    batch.run(f"""
        DELETE FROM edge
        WHERE waiter = @task AND kind = 'dependency' AND blocker NOT IN ({DEPENDENCIES})
    """)


def replace_parent(batch: WriteBatch) -> None:
    """Move this task to `:parent`, leaving its former parent in `@mark`."""
    batch.run(f"UPDATE op SET mark = ({WAITERS} AND kind = 'child')")
    batch.run(f"""
        DELETE FROM edge WHERE blocker = @task AND kind = 'child' AND waiter IS NOT {PARENT}
    """)
    add_to_parent(batch)


def accept_finished_groups(batch: WriteBatch, candidates: str, only_if: str = "true") -> None:
    """Accept the groups among `candidates` that wait for nothing, and those that this finishes.

    `only_if` is a cheap test that spares the search.

    `near` is every group that waits on a finished one, at any remove. Of those, `stuck` ones wait
    for something else too, or for a stuck one. A trigger cannot do this, as it cannot recurse.
    """
    finished = f"""
        WITH RECURSIVE near (number) AS (
            SELECT number FROM task NOT INDEXED
            WHERE number IN ({candidates}) AND blockers = 0 AND is_group AND status = 'open'
            UNION
            SELECT waiter FROM near CROSS JOIN edge ON blocker = near.number
            CROSS JOIN task w ON w.number = waiter WHERE is_group AND status = 'open'
        ), stuck (number) AS (
            SELECT w.number FROM near CROSS JOIN task w ON w.number = near.number
            WHERE reviewer NOT NULL OR NOT {ungated("w.number")}
                OR NOT EXISTS (SELECT 1 FROM edge WHERE waiter = w.number AND kind = 'child')
                OR blockers > (
                    SELECT count(*) FROM near n
                    CROSS JOIN edge ON blocker = n.number AND waiter = w.number
                )
            UNION
            SELECT waiter FROM stuck CROSS JOIN edge ON blocker = stuck.number
        )
        SELECT number FROM near EXCEPT SELECT number FROM stuck
    """
    batch.record(
        "task.accepted",
        "t.id",
        json_object(status="'accepted'", closed_at="@now", by="'children'"),
        f"FROM task t WHERE {only_if} AND t.number IN ({finished})",
    )
    just_recorded = "SELECT subject FROM journal ORDER BY seq DESC LIMIT changes()"
    batch.run(f"""
        UPDATE task SET status = 'accepted', accepted_at = @now, closed_at = @now
        WHERE id IN ({just_recorded})
    """)
