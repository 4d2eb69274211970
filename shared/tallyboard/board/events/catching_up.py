"""Catching up: what was missed, with its text, in one call of a known size."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from tallyboard.board.events.reasons import Reason
from tallyboard.board.events.window import (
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
from tallyboard.board.forum.posts import PostAttachment
from tallyboard.core.kernel.batches import JOURNAL_END, Answer, ReadBatch, json_object
from tallyboard.core.kernel.fields import Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.tokens import estimate_tokens

MAX_EVENTS = 300
CHARACTERS_PER_TOKEN = 8  # More than any text has, so that reading this much is always enough.


class CatchUp(FromCursor):
    through: Sequence | None = None
    """Where to end. Send back the first answer's, or new events could keep you from finishing."""
    max_tokens: Annotated[int, Field(ge=300, le=30_000)] = 2000


class MissedPost(Result):
    number: int
    author: str
    reason: Reason
    body: str
    reply_to: int | None
    attachments: list[PostAttachment]
    cut: bool
    """It alone is over the budget. The thread's posts have all of it, and any attachments."""
    untrusted: bool = False


class MissedThread(Result):
    thread_id: str
    number: int
    title: str
    task: int | None
    posts: list[MissedPost]


class MissedChange(Result):
    type: str
    actor: str | None
    reason: Reason
    status: str | None
    notes: str | None
    untrusted: bool


class MissedTask(Result):
    task_id: str
    number: int
    title: str
    untrusted: bool
    events: list[MissedChange]


class Notice(Result):
    type: str
    actor: str | None
    subject: str
    about: str
    notes: str | None


class Missed(Result):
    threads: list[MissedThread]
    tasks: list[MissedTask]
    notices: list[Notice]
    next_cursor: int
    through: int
    more: bool
    """Ask again, with `next_cursor` and `through`."""


_TEXT = f"coalesce(p.body, {NOTES})"
_BEFORE = f"""coalesce(
    sum(length({_TEXT})) OVER (ORDER BY j.seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0
)"""
ITEM = json_object(
    sequence="j.seq",
    type=TYPE,
    reason="reason",
    actor="j.actor",
    status=STATUS,
    untrusted=UNTRUSTED,
    text=f"substr({_TEXT}, 1, max(0, :characters - {_BEFORE}))",
    length=f"length({_TEXT})",
    subject="j.subject",
    about=TITLE,
    post="p.number",
    reply_to="p.reply_to",
    attachments="json(p.attachments)",
    thread=json_object("h", "number title task", thread_id="h.id"),
    task=json_object("t", "number title untrusted", task_id="t.id"),
)
THROUGH_EXISTS = within_journal("through")


@operation("GET /v1/events/catch-up", role=Role.MEMBER)
def catch_up(batch: ReadBatch, request: CatchUp) -> Answer[Missed]:
    """Read what you missed, with posts in full, grouped by thread and task, within `max_tokens`.

    With no `cursor` it starts after your ack. It does not move the ack.
    """
    batch.bind(through=request.through, characters=request.max_tokens * CHARACTERS_PER_TOKEN)
    batch.require(THROUGH_EXISTS)
    if request.cursor is None:
        request = request.model_copy(update={"since_ack": True})
    window = examine(batch, request, ITEM, MAX_EVENTS, end=f"coalesce(:through, {JOURNAL_END})")
    return Answer(Missed, window, lambda found: _within_budget(found, request.max_tokens))


def _within_budget(window: dict[str, Any], max_tokens: int) -> Missed:
    found = window["found"][:MAX_EVENTS]

    def most(limit: int, items: Callable[[int], list[dict[str, Any]]]) -> int:
        """The largest number up to `limit` whose items fit, or 0."""

        def cost(number: int) -> int:
            return estimate_tokens(_grouped(window, items(number)).model_dump_json())

        return bisect_right(range(1, limit + 1), max_tokens, key=cost)

    whole = next((n for n, each in enumerate(found) if _is_cut(each)), len(found))
    if (count := most(whole, lambda count: found[:count])) or not found:
        return _grouped(window, found[:count])

    # One event is always given, or the cursor could never pass it.
    def shortened(length: int) -> list[dict[str, Any]]:
        [first], group = found[:1], "thread" if found[0]["post"] else "task"
        about = first["about"][: max(length, 10)]
        text = first["text"] and first["text"][:length] + "…"
        less = {"text": text, "length": -1, "attachments": [], "about": about}
        return [first | less | {group: first[group] | {"title": about}}]

    return _grouped(window, shortened(most(len(found[0]["text"] or "") + 300, shortened)))


def _is_cut(item: dict[str, Any]) -> bool:
    return item["text"] is not None and len(item["text"]) != item["length"]


def _grouped(window: dict[str, Any], items: list[dict[str, Any]]) -> Missed:
    threads: dict[int, dict[str, Any]] = {}
    tasks: dict[int, dict[str, Any]] = {}
    notices = []
    for item in items:
        if item["post"]:
            thread = threads.setdefault(item["thread"]["number"], item["thread"] | {"posts": []})
            post = {"number": item["post"], "author": item["actor"], "body": item["text"]}
            thread["posts"].append(item | post | {"cut": item["length"] == -1})
        elif not item["task"]["number"]:
            notices.append(item | {"notes": item["text"]})
        else:
            task = tasks.setdefault(item["task"]["number"], item["task"] | {"events": []})
            task["events"].append(item | {"notes": item["text"]})
    groups = {"threads": list(threads.values()), "tasks": list(tasks.values()), "notices": notices}
    return Missed.model_validate(groups | position(window, len(items)) | {"through": window["end"]})
