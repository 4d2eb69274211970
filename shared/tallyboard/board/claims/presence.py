"""What each agent says that it is doing."""

from typing import Literal

from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import Request, Result, Title
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.masking import masked
from tallyboard.core.kernel.operation import operation

STALE_SECONDS = 7200
IS_STALE = f"s.status = 'active' AND s.at + {STALE_SECONDS} <= @now"

IS_HERE = "coalesce(a.departs_at > @now, true)"
"""The agent `a` is not a session that has departed."""

Status = Literal["active", "idle", "done"]


class SetStatus(Request):
    status: Status
    current_task: Title | None = None
    """In a few words."""


class Presence(Result):
    status: Status
    current_task: str | None
    at: int


@operation("PUT /v1/me/status", role=Role.MEMBER, repeatable=True, for_attempts=True)
def set_status(batch: WriteBatch, request: SetStatus) -> Answer[Presence]:
    """Tell the team what you are doing. An `active` agent is flagged stale after two hours."""
    batch.bind(**masked(dict(request), batch.settings))
    batch.run("""
        REPLACE INTO presence (agent, status, current_task, at)
        VALUES (@agent, :status, :current_task, @now)
    """)
    return Answer(Presence, json_object(status=":status", current_task=":current_task", at="@now"))


def clear_status(batch: WriteBatch) -> None:
    batch.run("DELETE FROM presence WHERE agent = @agent")
