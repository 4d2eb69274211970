"""The event feed, and acknowledging it."""

import time
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from tallyboard.board.events.reasons import Reason
from tallyboard.board.events.waiting import Parked
from tallyboard.board.events.window import (
    ACK,
    NOTES,
    STATUS,
    TITLE,
    TYPE,
    UNTRUSTED,
    FromCursor,
    Sequence,
    examine,
    position,
    within_journal,
)
from tallyboard.core.kernel.batches import Answer, ReadBatch, WriteBatch, json_object
from tallyboard.core.kernel.fields import Request, Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation

MAX_WAIT_SECONDS = 25
PREVIEW_CHARACTERS = 280


class ListEvents(FromCursor):
    wait: Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)] = 0
    """If there is nothing yet, the seconds to wait for something."""
    limit: Annotated[int, Field(ge=1, le=500)] = 50


class Event(Result):
    sequence: int
    type: str
    reason: Reason
    actor: str | None
    subject: str
    thread_id: str | None
    post_id: str | None
    task_id: str | None
    status: str | None
    """What the task became, such as `failed`."""
    preview: str
    untrusted: bool
    at: int


class Events(Result):
    items: list[Event]
    next_cursor: int
    """The highest sequence that was examined."""
    more: bool
    """The journal goes on, so ask again at once. There may be no items."""
    is_waiting_billed: bool = False
    """This board runs as functions, so polling every few seconds costs far less than `wait`."""


class Acknowledge(Request):
    through_sequence: Sequence


class Acknowledged(Result):
    through_sequence: int


EVENT = json_object(
    "j",
    "actor subject at",
    sequence="j.seq",
    type=TYPE,
    reason="reason",
    thread_id="h.id",
    post_id="p.id",
    task_id="t.id",
    status=STATUS,
    untrusted=UNTRUSTED,
    preview=f"""json_array(
        {TITLE}, substr(coalesce(p.body, {NOTES}), 1, {2 * PREVIEW_CHARACTERS})
    )""",
)
ACK_EXISTS = within_journal("through_sequence")


def _preview(title: str, text: str | None) -> str:
    words = " ".join((text or "").split())
    preview = f"{_shortened(title, 80)}: {words}" if words else title
    return _shortened(" ".join(preview.split()), PREVIEW_CHARACTERS)


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


@operation("GET /v1/events", role=Role.MEMBER, streams=True)
def list_events(batch: ReadBatch, request: ListEvents) -> Answer[Events]:
    """List what others did that concerns you, oldest first. Reading consumes nothing."""
    deadline = time.monotonic() + request.wait

    def finish(window: dict[str, Any]) -> Events:
        items = window["found"][: request.limit]
        for item in items:
            item["preview"] = _preview(*item["preview"])
        is_billed = batch.call.is_billed_by_time
        events = Events(items=items, **position(window, len(items)), is_waiting_billed=is_billed)
        while not (events.items or events.more) and time.monotonic() < deadline:
            parked = Parked(batch.board, window["agent"], events.next_cursor, deadline)
            if batch.call.may_park:
                raise parked
            parked.wait()
            again = replace(batch.call, data={**batch.call.data, **parked.rest(), "wait": 0})
            events = batch.board.call(list_events, again).result
        return events

    return Answer(Events, examine(batch, request, EVENT, request.limit), finish)


@operation("POST /v1/events/ack", role=Role.MEMBER, repeatable=True, for_attempts=True)
def ack_events(batch: WriteBatch, request: Acknowledge) -> Answer[Acknowledged]:
    """Record how far you have dealt with your events. The ack never moves back."""
    batch.bind(through_sequence=request.through_sequence)
    batch.require(ACK_EXISTS)
    batch.run("""
        INSERT INTO ack (agent, seq) VALUES (@agent, :through_sequence)
        ON CONFLICT (agent) DO UPDATE SET seq = max(seq, excluded.seq)
    """)
    return Answer(Acknowledged, json_object(through_sequence=ACK))
