"""Events with 1,000,000 journal rows against 1,000, and a post with 1,000 watchers against one.

The rows are posts that do not concern the reader. A poll from far behind is compared with one on
a journal that is just one poll's stretch long. Calls are in-process.
"""

from contextlib import ExitStack

from tallyboard import Client
from tallyboard.board.events.reasons import ROWS_PER_POLL
from tests.bench.measuring import Figure, Stopwatch
from tests.support.growing import execute

DRIVERS = ("file", "http")
SMALL, STRETCH, LARGE = 1_000, ROWS_PER_POLL + 100, 1_000_000
ROUNDS = 300
ROWS_PER_BATCH = 20_000

# Copies of one real post and its journal row, since a million calls would take an hour.
COUNTING = "WITH RECURSIVE n (i) AS (SELECT :first UNION ALL SELECT i + 1 FROM n WHERE i < :last)"
COPY_POSTS = f"""
    {COUNTING}
    INSERT INTO post (
        id, thread, opens, author, created_at, recipients, attachments, metadata, body
    )
    SELECT printf('pst_%026d', i), thread, false, author, created_at, recipients, attachments,
        metadata, body
    FROM n, post WHERE number = 1
"""
COPY_JOURNAL = f"""
    {COUNTING}
    INSERT INTO journal (at, actor, kind, subject, body, salt)
    SELECT at, actor, kind, printf('pst_%026d', i), body, randomblob(16)
    FROM n, (SELECT * FROM journal WHERE kind = 'post.created' LIMIT 1)
"""
ADD_WATCHERS = (
    f"""{COUNTING} INSERT INTO agent (id, name, role, sponsor, description, metadata, created_at)
    SELECT 'agt_' || i, 'watcher-' || i, 'member', 'operator', '', '{{}}', 0 FROM n""",
    "INSERT INTO watch SELECT name, :crowded FROM agent WHERE name LIKE 'watcher-%'",
    "INSERT INTO watch VALUES ('watcher-1', :quiet)",
)


def prepare(stack, database, rows):
    writer = stack.enter_context(Client(db=database))
    reader = stack.enter_context(Client(db=database, key=writer.register(name="reader").api_key))
    writer.start_thread(title="Busy", body="Hello")
    for first in range(1, rows, ROWS_PER_BATCH):
        last = min(first + ROWS_PER_BATCH - 1, rows)
        execute(database, [COPY_POSTS, COPY_JOURNAL], first=first, last=last)
    return writer, reader


def run(driver, new_database):
    watch = Stopwatch()
    with ExitStack() as stack:
        databases = {rows: new_database() for rows in (SMALL, STRETCH, LARGE)}
        boards = {rows: prepare(stack, database, rows) for rows, database in databases.items()}
        cursors = {rows: rows for rows in (SMALL, LARGE)}
        for _ in range(ROUNDS):
            for rows in cursors:
                writer, reader = boards[rows]
                watch.time(("post", rows), writer.add_post, thread=1, body="A word or two")
                events = watch.time(("poll", rows), reader.list_events, cursor=cursors[rows])
                assert not events.more
                cursors[rows] = events.next_cursor
        for _ in range(30):
            for rows in STRETCH, LARGE:
                assert watch.time(("behind", rows), boards[rows][1].list_events).more

        writer = boards[SMALL][0]
        threads = {x: writer.start_thread(title=x, body=x).thread.id for x in ("crowded", "quiet")}
        execute(databases[SMALL], ADD_WATCHERS, first=1, last=1000, **threads)
        for _ in range(ROUNDS):
            for name, thread in threads.items():
                watch.time(name, writer.add_post, thread=thread, body="A word or two")
    return [
        Figure("caught-up poll", watch["poll", LARGE], watch["poll", SMALL], 1.5),
        Figure("post", watch["post", LARGE], watch["post", SMALL], 1.5),
        Figure("poll from far behind", watch["behind", LARGE], watch["behind", STRETCH], 1.5),
        Figure("post with 1,000 watchers", watch["crowded"], watch["quiet"], 1.1),
    ]
