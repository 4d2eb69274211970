"""Deleting an entry, which erases its text from the journal too."""

from tallyboard.board.memory.models import OneEntry, entry_number, find_entry
from tallyboard.board.memory.retiring import bring_back_the_displaced, drop_what_rested_on_its_text
from tallyboard.board.memory.writing import IS_THE_CALLERS
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.erasure import BLANK, compact_indexes_soon, erase_bodies
from tallyboard.core.kernel.fields import Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.kinds import listed
from tallyboard.core.kernel.operation import operation


class Deleted(Result):
    ok: bool = True
    id: str


ITS_ID = "(SELECT id FROM entry WHERE number = {entry})"
_OF_MEMORY = """FROM idempotency INDEXED BY idempotency_of_memory
    WHERE (path GLOB '* /v1/entries*' OR path GLOB '* /v1/conflicts*')
        AND json_extract(answer, '$.id')"""


def _blank_stored_replies(batch: WriteBatch, entry: str) -> None:
    """A stored reply is an entry, a reply to one, or a conflict that quotes two."""
    its_id = ITS_ID.format(entry=entry)
    batch.run(f"""
        UPDATE idempotency SET answer = CASE
            WHEN json_extract(answer, '$.entries[0].number') = {entry}
                THEN json_set(answer, '$.entries[0].summary', '{BLANK}')
            WHEN json_extract(answer, '$.entries[1].number') = {entry}
                THEN json_set(answer, '$.entries[1].summary', '{BLANK}')
            ELSE json_replace(
                answer, '$.text', '{BLANK}', '$.summary', '{BLANK}', '$.tags', json('[]'),
                '$.scopes', json('[]'), '$.metadata', json('{{}}'), '$.code_block', NULL,
                '$.mood', NULL, '$.topic', NULL
            )
        END
        WHERE rowid IN (
            SELECT rowid {_OF_MEMORY} IN (
                SELECT {its_id} UNION SELECT id FROM reply WHERE entry = {entry}
            )
            UNION ALL SELECT rowid {_OF_MEMORY} BETWEEN 'cnf_' AND 'cng' AND instr(answer, {its_id})
        )
    """)


def erase_entry(batch: WriteBatch, entry: str, reason: str = "NULL") -> None:
    """Delete the entry of that number, and all that it and its replies ever said."""
    its_id = ITS_ID.format(entry=entry)
    bring_back_the_displaced(batch, f"SELECT {entry}")
    batch.record("entry.deleted", its_id, json_object(status="'deleted'"))
    drop_what_rested_on_its_text(batch, entry)
    _blank_stored_replies(batch, entry)
    batch.run(f"DELETE FROM reply WHERE entry = {entry}")
    batch.run(f"DELETE FROM entry_scope WHERE entry = {entry}")
    # An imported entry keeps its fingerprint, so that importing again does not bring it back.
    batch.run(f"""
        UPDATE entry SET status = 'deleted', updated_at = @now, text = '', summary = '',
            tags = '[]', scopes = '[]', metadata = '{{}}', code_block = NULL, mood = NULL,
            topic = NULL, fingerprint = iif(source_ref IS NULL, '', fingerprint)
        WHERE number = {entry}
    """)
    compact_indexes_soon(batch)
    kinds = listed("entry.created", "entry.edited", "entry.replied")
    erase_bodies(batch, f"subject = {its_id} AND kind IN {kinds}", reason=reason)


@operation("DELETE /v1/entries/{entry}", role=Role.MEMBER)
def delete_entry(batch: WriteBatch, request: OneEntry) -> Answer[Deleted]:
    """Delete your own entry, with its replies. Its text is erased from the ledger too."""
    find_entry(batch, request.entry)
    batch.require(IS_THE_CALLERS)
    entry = batch.keep("entry", entry_number(":entry"))
    erase_entry(batch, entry)
    return Answer(Deleted, json_object(id=ITS_ID.format(entry=entry)))
