"""No operation scans a table that grows. SQLite's steps are counted, so nothing here is timed.

That covers each statement's plan, and those of the triggers and foreign keys that it sets off.
"""

import sqlite3
from contextlib import closing

from tallyboard.board.catalog import operations
from tallyboard.core.kernel.identity import Role
from tests.support.boards import InProcessBoard
from tests.support.examples import EXAMPLES, Scene, send
from tests.support.growing import copy_row

SIZES = (600, 2400)
MAY_GROW = {
    **dict.fromkeys(["get_stats", "get_activity", "memory_status"], "It counts the board."),
    **dict.fromkeys(["list_forums", "get_forum"], "It counts a forum's threads."),
    "list_agents": "It counts each agent's deliveries, as any profile does.",
    **dict.fromkeys(["get_overview", "count_entries"], "It counts up to 1,000 of each."),
    "redact": "It looks through every stored reply.",
    "prune": "It looks through every artifact and log.",
    "retire_entries": "It looks through every entry.",
    "run_sweep": "Its jobs look for work.",
}


def grow(path, size):
    """Copies of a finished history, by agents who have since left."""

    def copy(table, **changes):
        usual = {"number": "100 + i", "id": f"'{table}_' || i", "task": "100 + i"}
        copy_row(db, size, table, **usual | changes)

    with closing(sqlite3.connect(path)) as db, db:
        copy("agent", name="'gone-' || i", key_hash="NULL", departs_at="1", where="name = 'old'")
        copy("task")
        copy("lease")
        copy("delivery")
        copy("plan")
        copy("step", plan="'plan_' || i")
        copy("gate")
        copy("gated", gate="100 + i")
        copy("thread")
        copy("post", thread="100 + i")
        copy("entry", fingerprint="i", compared="1")
        copy("reply", entry="100 + i")
        copy("artifact", sha256="'sha_' || i")
        copy("idempotency", key="'key_' || i")
        copy("journal", seq="NULL", subject="'task_' || i", where="kind = 'task.accepted'")


def steps_of_each_operation(size):
    board, steps, taken = InProcessBoard(f"{size}.db"), {}, [0]
    with closing(board):
        old = board.member("old")
        task = {"key": "a", "title": "Old", "acceptance": "It was done long ago.", "review": "auto"}
        old.post("/v1/plans", title="Old", tasks=[task], gates=[{"wave": 1, "question": "Go?"}])
        board.operator.post("/v1/gates/1/approve", headers={"Idempotency-Key": "old"})
        old.work(1)
        old.say("Old")
        old.post(f"/v1/entries/{old.remember('Long ago')}/replies", text="Old")
        grow(board.database, size)
        board.operator.post("/v1/admin/sweep")

        def count():
            taken[0] += 10

        for operation in operations():
            scene = Scene(board, max(Role.MEMBER, operation.role))
            data = EXAMPLES[operation.name](scene)
            [(connection, _)] = board.driver.inner._idle
            connection.set_progress_handler(count, 10)
            taken[0] = 0
            send(scene.caller, operation, data)
            steps[operation.name] = taken[0]
            connection.set_progress_handler(None, 0)
    return steps


def test_only_the_listed_operations_do_more_work_on_a_larger_board():
    small, large = map(steps_of_each_operation, SIZES)
    grown = {
        name: (small[name], large[name]) for name in small if large[name] > small[name] + SIZES[1]
    }
    assert grown.keys() == MAY_GROW.keys(), str(grown)
