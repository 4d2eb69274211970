"""Erasing journal bodies. The row that records it is what lets a verifier pass over them."""

from tallyboard.core.kernel.batches import WriteBatch, json_array, json_object
from tallyboard.core.kernel.kinds import Kind

LEDGER = "ledger"
"""The subject of the rows that are about the ledger itself."""

REDACTED: Kind = "ledger.redacted"
BLANK = "[redacted]"


def erase_bodies(batch: WriteBatch, which: str, **more: str) -> None:
    """Erase the rows that match `which`. `more` is added to the redaction's body."""
    erased = batch.keep_all("erased", f"SELECT seq FROM journal WHERE {which}")
    batch.run(f"UPDATE journal SET body = NULL, salt = NULL WHERE seq IN ({erased})")
    body = json_object(entries=json_array("value", f"FROM ({erased})"), **more)
    batch.record(REDACTED, f"'{LEDGER}'", body, parent=f"(SELECT min(value) FROM ({erased}))")


def compact_indexes(batch: WriteBatch, *indexes: str) -> None:
    """A search index keeps a deleted text's words until its segments are merged."""
    for index in indexes:
        batch.run(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
