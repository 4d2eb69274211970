"""The heartbeat: it keeps a session and its leases alive, and says once that something waits."""

from tallyboard.board.events.reasons import ABOUT, IS_EVENT, ROWS_PER_POLL, reason
from tallyboard.board.events.window import REGISTERED, UNTRUSTED
from tallyboard.board.tasks.view import HELD
from tallyboard.core.kernel.batches import JOURNAL_END, Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import Request, Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.sessions import LEASE_SECONDS


class Heartbeat(Request):
    tell: bool = True
    """Count what is unread. Send false if nobody will see the answer."""


class Alive(Result):
    unread: int
    """Events addressed to you and verdicts on your work, past your ack, not counted before."""


IS_A_VERDICT_ON_MINE = """
    j.kind IN ('task.accepted', 'task.rejected') AND j.actor IS NOT @agent AND @agent = (
        SELECT agent FROM delivery WHERE id = json_extract(j.body, '$.delivery_id')
    )
"""
EXAMINED = f"min(@mark + {ROWS_PER_POLL}, {JOURNAL_END})"
UNREAD = f"""(
    SELECT count(*) FROM journal j NOT INDEXED {ABOUT}
    WHERE j.seq > @mark AND j.seq <= {EXAMINED} AND {IS_EVENT} AND (
        {reason("@agent", ["addressed"])} IS NOT NULL AND NOT {UNTRUSTED} OR {IS_A_VERDICT_ON_MINE}
    )
)"""


@operation("POST /v1/me/heartbeat", role=Role.MEMBER)
def heartbeat(batch: WriteBatch, request: Heartbeat) -> Answer[Alive]:
    """Renew your 30-minute leases and your session, and learn whether anything new is for you."""
    batch.run(f"""
        UPDATE agent SET departs_at = @now + {LEASE_SECONDS}
        WHERE name = @agent AND departs_at NOT NULL
    """)
    batch.run(f"""
        UPDATE lease AS l INDEXED BY live_lease_by_expiry SET expires_at = @now + ttl_seconds
        WHERE state = 'live' AND {HELD} AND agent = @agent AND ttl_seconds = {LEASE_SECONDS}
    """)
    if not request.tell:
        return Answer(Alive, json_object(unread="0"))
    seen = "coalesce((SELECT max(seq, told) FROM ack WHERE agent = @agent), 0)"
    batch.run(f"UPDATE op SET mark = max({seen}, {REGISTERED})")
    batch.run(f"""
        INSERT INTO ack (agent, seq, told) VALUES (@agent, 0, {EXAMINED})
        ON CONFLICT (agent) DO UPDATE SET told = excluded.told
    """)
    return Answer(Alive, json_object(unread=UNREAD))
