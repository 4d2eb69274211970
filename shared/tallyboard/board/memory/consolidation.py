"""The upkeep steps that tidy entries. Only equal ones are archived, never similar ones."""

from tallyboard.board.memory.excerpts import read_excerpts
from tallyboard.board.memory.model import embedder, model_name
from tallyboard.board.memory.models import ARE_EQUAL, IS_CURRENT
from tallyboard.board.memory.responding import CONFIRMING
from tallyboard.board.memory.retiring import retire, supersede_on_topic
from tallyboard.core.kernel.batches import JOURNAL_END, WriteBatch, json_object
from tallyboard.core.kernel.fields import to_json

# Other agents that confirmed the entry `e` as it stands, or wrote the very same thing.
CONFIRMATIONS = """(
    SELECT count(*) FROM (
        SELECT agent FROM reaction
        WHERE entry = e.number AND emoji IN (SELECT value FROM json_each(:confirming))
        UNION
        SELECT o.author FROM link CROSS JOIN entry o ON o.number = link.entry
        WHERE link.other = e.number AND link.kind = 'duplicate_of' AND o.fingerprint = e.fingerprint
    ) WHERE agent != e.author
)"""


def archive_duplicates(batch: WriteBatch, limit: int) -> None:
    """Of equal entries in a project, an active one stays before a candidate, then the oldest."""
    pairs = f"""
        SELECT old, kept FROM (
            SELECT e.number AS old, (
                SELECT o.number FROM entry o INDEXED BY entry_by_fingerprint
                WHERE {ARE_EQUAL} ORDER BY o.status, o.number LIMIT 1
            ) AS kept
            FROM entry e INDEXED BY entry_by_fingerprint
            WHERE {IS_CURRENT.format("e")} AND e.fingerprint IN (
                SELECT fingerprint FROM entry INDEXED BY entry_to_compare
                WHERE NOT compared AND status = 'active'
                UNION
                SELECT fingerprint FROM entry WHERE status = 'candidate'
            )
        ) WHERE old != kept ORDER BY old LIMIT {limit}
    """
    # The one that stays is then found for the files of both.
    batch.run(f"""
        INSERT OR IGNORE INTO entry_scope
        SELECT path, kept FROM ({pairs}) CROSS JOIN entry_scope ON entry = old
    """)
    retire(batch, "archived", "duplicate_of", pairs)


def promote_candidates(batch: WriteBatch, limit: int) -> None:
    """Each confirmation halves what doubt is left."""
    settings = batch.settings
    batch.bind(confirming=to_json(CONFIRMING), sure=settings.memory_confidence)
    batch.bind(needed=settings.memory_confirmations)
    confirmed = f"""
        SELECT number FROM (
            SELECT e.number, e.confidence, {CONFIRMATIONS} AS times
            FROM entry e WHERE e.status = 'candidate'
        )
        WHERE times >= :needed AND 1 - (1 - confidence) / (1 << min(times, 20)) >= :sure - 1e-9
        ORDER BY number LIMIT {limit}
    """
    before = batch.keep("journal_end", JOURNAL_END)
    body = json_object(status="'active'")
    batch.record("entry.promoted", "e.id", body, f"FROM entry e WHERE e.number IN ({confirmed})")
    promoted = f"SELECT subject FROM journal WHERE seq > {before} AND kind = 'entry.promoted'"
    batch.run(f"UPDATE entry SET status = 'active' WHERE id IN ({promoted})")
    supersede_on_topic(batch, f"n.id IN ({promoted})")
    batch.run(f"UPDATE entry SET updated_at = @now WHERE id IN ({promoted})")


def fill_vectors(batch: WriteBatch, limit: int) -> None:
    """Embed the entries that were written without this model. It loads only if there are some."""
    found, name = [], model_name(batch.settings)
    if name:
        lacking = f"""FROM searchable s CROSS JOIN entry e USING (number)
            WHERE s.model IS NULL OR s.model < '{name}' OR s.model > '{name}' LIMIT {limit}"""
        found = read_excerpts(batch, lacking, 4000)
    model = embedder(batch.settings) if found else None
    vectors = {f"vector{each.number}": model.embed(each.text) for each in found if model}
    rows = [f"({x.number}, '{x.fingerprint}', :vector{x.number})" for x in found if model]
    batch.run(
        f"""
        UPDATE searchable SET model = :model, vector = made.column3
        FROM (VALUES {", ".join(rows) or "(0, '', NULL)"}) made
        CROSS JOIN entry e ON e.number = made.column1 AND e.fingerprint = made.column2
        WHERE searchable.number = e.number
        """,
        model=name,
        **vectors,
    )
