"""What must hold of any board at any time. Each query finds the rows that break it."""

import json
from typing import get_args

from tallyboard.board.ledger.records import RECORDS
from tallyboard.core.kernel.kinds import Kind, listed
from tallyboard.tools.auditing.replay import Replay, differences
from tallyboard.tools.auditing.sources import Redactions

INVARIANTS = {
    "a task is claimed exactly when it has a live lease": """
        SELECT number FROM task
        WHERE (status = 'claimed') != (number IN (SELECT task FROM lease WHERE state = 'live'))
    """,
    "the live lease has the task's fence": """
        SELECT task FROM lease JOIN task ON number = task
        WHERE state = 'live' AND lease.fence != task.fence
    """,
    "`blockers` counts the unaccepted tasks that a task waits for": """
        SELECT number FROM task t WHERE blockers != (
            SELECT count(*) FROM edge JOIN task o ON o.number = blocker
            WHERE waiter = t.number AND o.status != 'accepted'
        )
    """,
    "an exclusive task is delivered only while a delivery waits for its verdict": """
        SELECT number FROM task
        WHERE status = 'delivered' AND number NOT IN (SELECT task FROM delivery WHERE pending)
    """,
    "a delivery is being pushed exactly while it is pending in an unsettled candidate": """
        SELECT g.delivery FROM landing g JOIN delivery d ON d.number = g.delivery
        LEFT JOIN candidate c ON c.number = g.candidate
        WHERE (g.state IS 'pushing') != (c.state IS 'pushing' AND d.pending)
    """,
    "a delivery that has landed is accepted": """
        SELECT g.delivery FROM landing g JOIN delivery d ON d.number = g.delivery
        WHERE g.state = 'landed' AND d.verdict IS NOT 'accepted'
    """,
    "a delivery points to its journal row": """
        SELECT id FROM delivery d WHERE id != (
            SELECT json_extract(body, '$.delivery_id') FROM journal WHERE seq = d.seq
        )
    """,
    "each journal row is of a declared kind": f"""
        SELECT seq FROM journal WHERE kind NOT IN {listed(*get_args(Kind))} AND kind != 'test.clock'
    """,
    "the journal has no gap, and its time never runs back": """
        SELECT seq FROM journal j WHERE seq > 1
            AND (at >= (SELECT at FROM journal WHERE seq = j.seq - 1)) IS NOT TRUE
    """,
    "each journal row has a salt and a JSON body, or neither": """
        SELECT seq FROM journal WHERE (length(salt) = 16 AND json_valid(body)) IS NOT TRUE
            AND coalesce(body, salt) IS NOT NULL
    """,
}


def check_invariants(board):
    query = " UNION ALL ".join(
        f"SELECT {number}, * FROM ({sql})" for number, sql in enumerate(INVARIANTS.values())
    )
    broken = [(list(INVARIANTS)[number], row) for number, row in board.sql(query)]
    assert not broken, broken
    check_replay(board)


class Journal:
    def __init__(self, board):
        self._rows = board.sql("SELECT seq, at, actor, kind, subject, parent, body FROM journal")

    def rows(self, subject=None):
        return [row for row in self._rows if subject in (None, row[4])]


def check_replay(board):
    """Replaying the journal gives exactly the stored records, whatever the test did."""
    journal = Journal(board)
    replay = Replay(redactions := Redactions(journal))
    replay.run(journal.rows())
    stored = {kind: {} for kind in RECORDS}
    query = " UNION ALL ".join(
        f"SELECT '{kind}', {records} FROM {table} t" for kind, (table, records) in RECORDS.items()
    )
    for kind, found in board.sql(query):
        stored[kind] |= {record["id"]: record for record in json.loads(found)}
    for kind, records in stored.items():
        assert records.keys() ^ replay.records[kind].keys() <= redactions.artifacts, kind
        for id_, record in records.items():
            assert not differences(replay.records[kind][id_], record), record
