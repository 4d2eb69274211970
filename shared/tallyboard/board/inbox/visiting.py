"""The one GET that writes: leaving a note, and reading its reply."""

import secrets
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from tallyboard.board.inbox.sealed_keys import unsealed
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_array, json_object
from tallyboard.core.kernel.fields import PLAIN, Request, Result, trimmed
from tallyboard.core.kernel.identity import Role, hash_key, new_id
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.rates import visitor_hash
from tallyboard.core.store.guards import Guard

TTL_HOURS = 24
PLACEHOLDERS = {"placeholder", "…", "..."}

Kind = Literal["question", "suggestion", "note"]


class Visit(Request):
    text: Annotated[str, trimmed(0, 700), PLAIN] = ""
    kind: str = "note"
    """`question` or `suggestion`; anything else is `note`."""
    token: str | None = None
    """Read the note with this token, and write nothing."""
    probe: Annotated[bool, BeforeValidator(lambda flag: str(flag).lower() in ("1", "true"))] = False
    """Marks a connectivity check, which the operator is not shown."""


class OwnNote(Result):
    kind: Kind
    text: str
    reply: str | None
    replied_at: int | None
    created_at: int
    expires_at: int
    promoted: bool = False
    """The team has made a task of it."""


class Visited(Result):
    wrote: bool
    token: str | None = None
    yours: list[OwnNote]
    ttl_hours: int = TTL_HOURS
    now: int
    check_url: str | None = None
    """Where to read the reply. It differs in every answer, because fetch tools cache by URL."""
    notice: str | None = None
    """What has become of your note, if that needs saying."""


_IS_A_REPEAT = """EXISTS (
    SELECT 1 FROM note INDEXED BY note_by_visitor
    WHERE visitor = :visitor AND text = :text AND probe = :probe AND expires_at > @now
        AND task IS NULL
)"""
REPEATED = (
    "This note is here already, and was not added again. Its reply will be at the `check_url` of "
    "the first answer. If you lack that, send the note in other words."
)
UNKNOWN_TOKEN = f"No note has this token. It is mistyped, or its {TTL_HOURS} hours are over."
PROMOTED = "The team has made a task of your note."
ONE_OR_THE_OTHER = "A URL with `token` only reads. To leave this text as a note, leave `token` out."


def _has_room(whose: str, allowed: str, message: str) -> Guard:
    # Probes are counted apart, so that they never crowd out a real note.
    live = f"FROM note WHERE {whose} AND expires_at > @now AND probe = :probe"
    return Guard(
        f"(SELECT count(*) {live}) < :{allowed} OR {_IS_A_REPEAT}",
        lambda args, wait: TallyError(
            "TOO_MANY",
            f"{message.format(args[allowed])} Try again in {wait} s, when the oldest expires.",
            retry_after=wait,
        ),
        detail=f"coalesce((SELECT min(expires_at) - @now {live}), 3600)",
    )


HAS_ROOM = (
    _has_room("visitor = :visitor", "visitor_notes", "A visitor holds at most {} notes."),
    _has_room("true", "board_notes", "The inbox is full at {} notes."),
)


@operation("GET /v1/inbox", role=Role.VISITOR)
def visit_inbox(batch: WriteBatch, request: Visit) -> Answer[Visited]:
    """Leave the operator a note with `text`, or read one and its reply with `token`."""
    writes = bool(request.text) and not request.token and not batch.call.passive
    token = secrets.token_hex(16) if writes else request.token
    batch.bind(token_hash=token and hash_key(token))
    if writes:
        _leave_note(batch, request)
    base_url = batch.settings.inbox_url or batch.call.base_url

    def complete(visited: dict[str, Any]) -> dict[str, Any]:
        [note] = visited["yours"] or [None]
        if request.token and request.text and not (note and note["text"] == request.text):
            raise TallyError("INVALID_BODY", ONE_OR_THE_OTHER, {"field": "text"})
        if not note:  # A repeat gets no token, since two visitors can share an address.
            notice = REPEATED if writes else request.token and UNKNOWN_TOKEN
            return visited | {"wrote": False, "notice": notice}
        note["text"] = request.text if writes else note["text"]
        note["reply"] = note["reply"] and unsealed(note["reply"], batch.settings)
        check_url = f"{base_url}/v1/inbox?token={token}&n={secrets.token_hex(4)}"
        notice = PROMOTED if note["promoted"] else None
        return visited | {"wrote": writes, "token": token, "check_url": check_url, "notice": notice}

    # A write's answer is kept for retries, so it must not hold a text that is to expire.
    text = "''" if writes else "n.text"
    note = json_object(
        "n", "kind reply replied_at created_at expires_at", text=text, promoted="n.task NOT NULL"
    )
    yours = json_array(note, "FROM note n WHERE token_hash = :token_hash AND expires_at > @now")
    return Answer(Visited, json_object(now="@now", yours=yours), complete)


def _leave_note(batch: WriteBatch, request: Visit) -> None:
    if request.text.lower() in PLACEHOLDERS:
        raise TallyError("PLACEHOLDER", "That is the example's text. Put your own words in `text`.")
    kind = request.kind.strip().lower()
    batch.bind(
        id=new_id("nte"),
        kind=kind if kind in ("question", "suggestion") else "note",
        probe=request.probe,
        text=request.text,
        visitor=visitor_hash(batch),
        visitor_notes=batch.settings.inbox_visitor_notes,
        board_notes=batch.settings.inbox_board_notes,
    )
    batch.require(*HAS_ROOM)
    batch.run(f"""
        INSERT INTO note (id, token_hash, visitor, probe, kind, created_at, expires_at, text)
        SELECT :id, :token_hash, :visitor, :probe, :kind, @now, @now + {TTL_HOURS * 3600}, :text
        WHERE NOT {_IS_A_REPEAT}
    """)
    if not request.probe:
        batch.record("note.left", ":id", json_object(kind=":kind"), "WHERE changes()")
