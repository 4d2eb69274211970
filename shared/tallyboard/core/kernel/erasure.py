"""Erasing journal bodies. The row that records it is what lets a verifier pass over them."""

from tallyboard.core.kernel.batches import WriteBatch, json_array, json_object

LEDGER = "ledger"
"""The subject of the rows that are about the ledger itself."""

REDACTED = "ledger.redacted"
BLANK = "[redacted]"


def erase_bodies(batch: WriteBatch, which: str, **more: str) -> None:
    """Erase the rows that match `which`. `more` is added to the redaction's body."""
    batch.run(f"UPDATE op SET chosen = {json_array('seq', f'FROM journal WHERE {which}')}")
    erased = "SELECT value FROM json_each(@chosen)"
    batch.run(f"UPDATE journal SET body = NULL, salt = NULL WHERE seq IN ({erased})")
    body = json_object(entries="json(@chosen)", **more)
    batch.record(
        REDACTED, f"'{LEDGER}'", body, parent="(SELECT min(value) FROM json_each(@chosen))"
    )


def compact_indexes(batch: WriteBatch, *indexes: str) -> None:
    """A search index keeps a deleted text's words until its segments are merged."""
    for index in indexes:
        batch.run(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
