"""A board of 100,000 tasks, against one of 1,000. In both, 90% are blocked.

The blocked ones are the most urgent and the newest, so a query that has to step over them pays.
Calls are in-process, with no HTTP time to hide a difference.
"""

import random
from contextlib import ExitStack

from tallyboard import Client
from tests.bench.measuring import Figure, Stopwatch
from tests.support.boards import ACCEPTANCE
from tests.support.growing import execute

DRIVERS = ("file", "http")
SIZES = (1_000, 100_000)
ROUNDS = 300
ROWS_PER_BATCH = 10_000

# Task 1 is posted for real. The others are copies of its row, since 100,000 calls would be slow.
COPY_TASKS = """
    WITH RECURSIVE n (i) AS (SELECT :first UNION ALL SELECT i + 1 FROM n WHERE i < :last)
    INSERT INTO task (
        number, id, status, mode, is_group, priority, visibility, review, lease_hours,
        max_attempts, project, author, by_guest, untrusted, featured, created_at, labels, title,
        acceptance, body, metadata
    )
    SELECT i, printf('tsk_%026d', i), status, mode, is_group, iif(i > :ready, 0, 2), visibility,
        review, lease_hours, max_attempts, project, author, by_guest, untrusted, featured,
        created_at, labels, title, acceptance, body, metadata
    FROM n, task WHERE number = 1
"""
BLOCK = """
    INSERT INTO edge (waiter, kind, blocker)
    SELECT number, 'dependency', number % :ready + 1 FROM task
    WHERE number BETWEEN max(:first, :ready + 1) AND :last
"""
JOURNAL = """
    INSERT INTO journal (at, actor, kind, subject, body, salt)
    SELECT j.at, j.actor, j.kind, t.id, j.body, randomblob(16)
    FROM journal j, task t WHERE j.seq = :seq AND t.number BETWEEN :first AND :last
"""


def fill(client, database, size):
    client.post_task(title="Work", acceptance=ACCEPTANCE, body="word " * 60, project="big")
    for first in range(2, size + 1, ROWS_PER_BATCH):
        rows = {"first": first, "last": min(first + ROWS_PER_BATCH - 1, size)}
        execute(database, [COPY_TASKS, BLOCK, JOURNAL], **rows, ready=size // 10, seq=3)
    assert client.get_stats().tasks == size


def run(driver, new_database):
    watch, dice = Stopwatch(), random.Random(1)
    with ExitStack() as stack:
        clients = {}
        for size in SIZES:
            database = new_database()
            clients[size] = stack.enter_context(Client(db=database))
            fill(clients[size], database, size)
        for _ in range(ROUNDS):
            for size, client in clients.items():
                taken = watch.time(("next", size), client.next_task)
                client.release_task(task=taken.task_id)
                watch.time(("list", size), client.list_tasks)
                watch.time(("list ready", size), client.list_tasks, ready=True, project="big")
                watch.time(("get", size), client.get_task, task=dice.randint(1, size))
    small, large = SIZES
    names = ("next", "list", "list ready", "get")
    return [Figure(name, watch[name, large], watch[name, small], 1.5) for name in names]
