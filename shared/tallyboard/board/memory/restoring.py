"""Retiring an entry by hand, and undoing a retirement or the resolution of a conflict."""

from tallyboard.board.memory.conflicts import (
    CONFLICT,
    CONFLICT_EXISTS,
    THIS_CONFLICT,
    Conflict,
    OneConflict,
)
from tallyboard.board.memory.models import ENTRY, THIS_ENTRY, Entry, OneEntry, find_entry
from tallyboard.board.memory.retiring import revive
from tallyboard.board.memory.writing import IS_NOT_RETIRED
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.store.guards import Guard, refuse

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
