"""The heartbeat: it keeps a session and its leases alive, and says once that something waits."""

from tallyboard.board.agents.joining import stay
from tallyboard.board.events.reasons import ABOUT, IS_EVENT, ROWS_PER_POLL, reason
from tallyboard.board.events.window import REGISTERED, UNTRUSTED
from tallyboard.board.tasks.leases import renew_on_heartbeat
from tallyboard.core.kernel.batches import JOURNAL_END, Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import Request, Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation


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


def _unread(after: str, through: str) -> str:
    return f"""(
        SELECT count(*) FROM journal j NOT INDEXED {ABOUT}
        WHERE j.seq > {after} AND j.seq <= {through} AND {IS_EVENT} AND (
            {reason("@agent", ["addressed"])} IS NOT NULL AND NOT {UNTRUSTED}
            OR {IS_A_VERDICT_ON_MINE}
        )
    )"""


@operation("POST /v1/me/heartbeat", role=Role.MEMBER, for_attempts=True)
def heartbeat(batch: WriteBatch, request: Heartbeat) -> Answer[Alive]:
    """Renew your session and its leases, and learn whether anything new is for you.

    For a member that is no session, it renews the leases that were taken for 30 minutes.
    """
    stay(batch)
    renew_on_heartbeat(batch)
    if not request.tell:
        return Answer(Alive, json_object(unread="0"))
    seen = "coalesce((SELECT max(seq, told) FROM ack WHERE agent = @agent), 0)"
    told = batch.keep("told", f"max({seen}, {REGISTERED})")
    examined = f"min({told} + {ROWS_PER_POLL}, {JOURNAL_END})"
    batch.run(f"""
        INSERT INTO ack (agent, seq, told) VALUES (@agent, 0, {examined})
        ON CONFLICT (agent) DO UPDATE SET told = excluded.told
    """)
    return Answer(Alive, json_object(unread=_unread(told, examined)))
