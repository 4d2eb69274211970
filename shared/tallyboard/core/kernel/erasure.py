"""Erasing journal bodies. The row that records it is what lets a verifier pass over them."""

from tallyboard.core.kernel.batches import WriteBatch, json_array, json_object
from tallyboard.core.kernel.kinds import Kind

LEDGER = "ledger"
"""The subject of the rows that are about the ledger itself."""

REDACTED: Kind = "ledger.redacted"
BLANK = "[redacted]"
INDEXES, MERGED_PAGES = ("document", "entry_text"), 64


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


def compact_indexes_soon(batch: WriteBatch) -> None:
    """A large one is left to the sweep, since merging it at once would hold up every writer."""
    for index in INDEXES:
        is_large = f"EXISTS (SELECT 1 FROM {index}_data LIMIT 1 OFFSET {MERGED_PAGES})"
        batch.run(f"REPLACE INTO unmerged SELECT '{index}', false WHERE {is_large}")
        batch.run(f"INSERT INTO {index} ({index}) SELECT 'optimize' WHERE NOT changes()")


def merge_indexes(batch: WriteBatch, _: int) -> str:
    """The upkeep job. A negative count begins a merge of all segments; a positive one goes on."""
    for index in INDEXES:
        its = f"FROM unmerged WHERE name = '{index}'"
        before = batch.keep("changes", "total_changes()")
        pages = f"{MERGED_PAGES} * iif(is_begun, 1, -1)"
        batch.run(f"INSERT INTO {index} ({index}, rank) SELECT 'merge', {pages} {its}")
        batch.run(f"DELETE {its} AND is_begun AND total_changes() - {before} <= 2")
    batch.run("UPDATE unmerged SET is_begun = true")
    return "EXISTS (SELECT 1 FROM unmerged)"
