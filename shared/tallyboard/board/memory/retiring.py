"""Taking entries out of use, and undoing what rested on a text that has gone."""

from tallyboard.board.memory.models import (
    IS_CURRENT,
)
from tallyboard.core.kernel.batches import WriteBatch, json_object
from tallyboard.core.kernel.kinds import Kind

RETIRED: dict[str, Kind] = {"superseded": "entry.superseded", "archived": "entry.archived"}


def retire(batch: WriteBatch, status: str, kind: str, pairs: str) -> None:
    """Give entries a status that takes them out of use, and link each to the one that stays.

    `pairs` selects their numbers as `old` and `kept`. `kind` reads from the old to the kept.
    """
    batch.run(f"INSERT OR IGNORE INTO link SELECT old, '{kind}', kept FROM ({pairs})")
    body = json_object(status=f"'{status}'", **{kind: "(SELECT id FROM entry WHERE number = kept)"})
    batch.record(RETIRED[status], "e.id", body, f"FROM ({pairs}) JOIN entry e ON e.number = old")
    batch.run(f"""
        UPDATE entry SET status = '{status}', updated_at = @now
        WHERE number IN (SELECT old FROM ({pairs}))
    """)


def supersede_on_topic(batch: WriteBatch, newer: str) -> None:
    """Retire the earlier entries on the topics of the active entries `n` that match `newer`."""
    pairs = f"""
        SELECT o.number AS old, max(n.number) AS kept
        FROM entry n CROSS JOIN entry o INDEXED BY entry_by_topic
            ON o.topic = n.topic AND o.project IS n.project AND o.number < n.number
        WHERE {newer} AND +n.status = 'active' AND {IS_CURRENT.format("o")} GROUP BY o.number
    """
    retire(batch, "superseded", "superseded_by", pairs)


def revive(batch: WriteBatch, which: str, status: str | None = None) -> None:
    """Bring the entries that meet the condition `which` back into use. `status` is SQL."""
    by_confidence = f"iif(confidence >= {batch.settings.memory_confidence}, 'active', 'candidate')"
    status = status or by_confidence
    batch.record("entry.revived", "e.id", json_object(status=status), f"FROM entry e WHERE {which}")
    batch.run(f"UPDATE entry SET status = {status}, compared = false WHERE {which}")


def bring_back_the_displaced(batch: WriteBatch, going: str) -> None:
    """Before the entries that `going` selects are taken away. It looks past others that go too."""
    back = batch.keep_all(
        "displaced",
        f"""WITH RECURSIVE under (number) AS (
            SELECT number FROM entry e WHERE number IN ({going}) AND {IS_CURRENT.format("e")}
            UNION
            SELECT l.entry FROM under CROSS JOIN entry e USING (number)
            CROSS JOIN link l ON l.other = e.number AND l.kind IN ('superseded_by', 'duplicate_of')
            WHERE e.number IN ({going}) OR e.status = 'deleted'
        )
        SELECT number FROM under CROSS JOIN entry USING (number)
        WHERE status IN ('superseded', 'archived') AND number NOT IN ({going})""",
    )
    revive(batch, f"number IN ({back})")
    batch.run(
        f"DELETE FROM link WHERE entry IN ({back}) AND kind IN ('superseded_by', 'duplicate_of')"
    )


def drop_what_rested_on_its_text(batch: WriteBatch, this: str) -> None:
    """Its duplicates come back, its conflicts go, and nobody has confirmed what it will say."""
    twins = f"SELECT entry FROM link WHERE other = {this} AND kind = 'duplicate_of'"
    revived = f"status = 'archived' AND number IN ({twins})"
    revive(batch, revived)
    batch.run(f"""
        DELETE FROM link WHERE other = {this} AND kind IN ('duplicate_of', 'contradicts')
            OR entry = {this} AND kind = 'contradicts'
    """)
    batch.run(f"DELETE FROM conflict WHERE older = {this} OR newer = {this}")
    batch.run(f"DELETE FROM reaction WHERE entry = {this}")
