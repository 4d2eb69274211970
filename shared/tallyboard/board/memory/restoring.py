"""Retiring an entry by hand, and undoing a retirement or the resolution of a conflict."""

from tallyboard.board.agents.profiles import OneAgent
from tallyboard.board.memory.conflicts import (
    CONFLICT,
    CONFLICT_EXISTS,
    THIS_CONFLICT,
    Conflict,
    OneConflict,
)
from tallyboard.board.memory.models import (
    ENTRY,
    IS_CURRENT,
    THIS_ENTRY,
    Entry,
    OneEntry,
    find_entry,
)
from tallyboard.board.memory.retiring import bring_back_the_displaced, revive
from tallyboard.board.memory.writing import IS_NOT_RETIRED
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.names import known_agent
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.people import line_of
from tallyboard.core.store.guards import Guard, refuse


class EntriesRetired(Result):
    retired: int


THE_ENTRY = Answer(Entry, f"(SELECT {ENTRY} {THIS_ENTRY})")
IS_RETIRED = Guard(
    f"(SELECT e.status {THIS_ENTRY}) IN ('superseded', 'archived')",
    refuse("CONFLICT", "Entry {entry} is in use already."),
)
_LOSER = f"""(
    SELECT l.entry FROM link l, (SELECT c.older, c.newer {THIS_CONFLICT})
    WHERE l.entry IN (older, newer) AND l.other IN (older, newer) AND l.kind = 'superseded_by'
)"""
CAN_BE_REOPENED = Guard(
    f"""(
        SELECT c.resolved_at NOT NULL AND (a.status = 'active' OR a.number IS {_LOSER})
            AND (b.status = 'active' OR b.number IS {_LOSER})
            AND 'deleted' NOT IN (a.status, b.status)
        {THIS_CONFLICT}
    )""",
    refuse("CONFLICT", "That conflict was not resolved, or one of its entries has gone since."),
)


def _restore(batch: WriteBatch, number: str, status: str | None = None) -> None:
    this = batch.keep("restored", number)
    revive(batch, f"number = {this}", status)
    batch.run(
        f"DELETE FROM link WHERE entry = {this} AND kind IN ('superseded_by', 'duplicate_of')"
    )


@operation("POST /v1/entries/{entry}/retire", role=Role.MEMBER)
def retire_entry(batch: WriteBatch, request: OneEntry) -> Answer[Entry]:
    """Archive an entry, so that no agent is given it. It can be restored."""
    find_entry(batch, request.entry)
    batch.require(IS_NOT_RETIRED)
    batch.record("entry.archived", "e.id", json_object(status="'archived'"), THIS_ENTRY)
    batch.run(f"""
        UPDATE entry SET status = 'archived', updated_at = @now
        WHERE number = (SELECT e.number {THIS_ENTRY})
    """)
    return THE_ENTRY


@operation("POST /v1/agents/{name}/retire-entries", role=Role.OPERATOR)
def retire_entries(batch: WriteBatch, request: OneAgent) -> Answer[EntriesRetired]:
    """Archive all that an agent and those under it wrote, and bring back what that displaced."""
    batch.bind(name=request.name)
    batch.require(known_agent("name"))
    theirs = f"SELECT number FROM entry WHERE author IN {line_of(':name')}"
    in_use = batch.keep_all("in_use", f"{theirs} AND {IS_CURRENT.format('entry')}")
    bring_back_the_displaced(batch, theirs)
    source = f"FROM entry e WHERE e.number IN ({in_use})"
    batch.record("entry.archived", "e.id", json_object(status="'archived'"), source)
    batch.run(f"UPDATE entry SET status = 'archived', updated_at = @now WHERE number IN ({in_use})")
    return Answer(EntriesRetired, json_object(retired=f"(SELECT count(*) {source})"))


@operation("POST /v1/entries/{entry}/restore", role=Role.MEMBER)
def restore_entry(batch: WriteBatch, request: OneEntry) -> Answer[Entry]:
    """Bring an archived or superseded entry back into use."""
    find_entry(batch, request.entry)
    batch.require(IS_RETIRED)
    _restore(batch, f"(SELECT e.number {THIS_ENTRY})")
    return THE_ENTRY


@operation("POST /v1/conflicts/{conflict}/reopen", role=Role.MEMBER)
def reopen_conflict(batch: WriteBatch, request: OneConflict) -> Answer[Conflict]:
    """Undo a resolution. The entry that lost is active again."""
    batch.bind(conflict=request.conflict)
    batch.require(CONFLICT_EXISTS, CAN_BE_REOPENED)
    _restore(batch, _LOSER, "'active'")
    batch.run("UPDATE conflict SET resolved_at = NULL WHERE id = :conflict OR number = :conflict")
    batch.record("conflict.reopened", "c.id", "'{}'", THIS_CONFLICT)
    return Answer(Conflict, f"(SELECT {CONFLICT} {THIS_CONFLICT})")
