"""Hybrid ranking: BM25 for names, errors and paths, fused with vectors for meaning.

Each side's scores are scaled to run from 0 to 1 over its candidates, and then mixed. A side's
*lead* is how far its best candidate stands above their mean, as a part of the best one's score.
For each query, the side with the greater lead has the greater share.
"""

from tallyboard.board.memory.model import embedder
from tallyboard.board.memory.words import any_of
from tallyboard.core.kernel.batches import ReadBatch

CANDIDATES = 100
STRETCH = 8192
COSINE_LEAD_WEIGHT = 2  # Unrelated texts still have a fair cosine, so its leads are smaller.
USUAL_SHARE = 0.45  # The words', where there are too few entries for a lead to say much.
LEAST_SHARE = 0.2
LEAST_COSINE = 0.15  # Below this, and with no word in common, an entry is no answer.
EXACT_BONUS = 0.25  # For holding the very text of the query, such as an error message.

SCALES = f"""
    SELECT w0, w1, m0, m1, {USUAL_SHARE} + nearest * 1.0 / {CANDIDATES} * coalesce(
        max({LEAST_SHARE}, min(1 - {LEAST_SHARE}, w * w / (w * w + m * m))) - {USUAL_SHARE}, 0
    ) AS share
    FROM (
        SELECT iif(count(*) < {CANDIDATES}, 0, min(bm25)) AS w0, max(bm25) AS w1,
            1 - total(bm25) / {CANDIDATES} / max(bm25) AS w
        FROM by_words
    ), (
        -- Of the nearest only: a far one that the words found would flatten the rest.
        SELECT min(cosine) AS m0, max(cosine) AS m1, count(*) AS nearest,
            {COSINE_LEAD_WEIGHT} * (1 - avg(cosine) / max(cosine)) AS m
        FROM (SELECT cosine FROM by_meaning ORDER BY cosine DESC LIMIT {CANDIDATES})
    )
"""


def _cosines(batch: ReadBatch, chosen: str) -> str:
    """SQL for `(number, cosine)`: the nearest entries, and those that the keywords found."""
    source = f"FROM searchable s NOT INDEXED WHERE {chosen} AND s.model = :model"
    if batch.board.store.driver.has_vectors:
        columns = "number, 1 - vector_distance_cos(vector, :vector) AS cosine"
        return f"""
            SELECT * FROM (SELECT {columns} {source} ORDER BY cosine DESC LIMIT {CANDIDATES})
            UNION
            SELECT {columns} {source} AND number IN (SELECT number FROM by_words)
        """
    # A stretch of numbers at a time, so that memory does not grow with the board.
    return f"""
        WITH RECURSIVE stretch (start) AS (
            SELECT 0
            UNION ALL
            SELECT start + {STRETCH} FROM stretch
            WHERE start + {STRETCH} <= (SELECT max(number) FROM searchable)
        )
        SELECT CAST(key AS INTEGER), value FROM stretch, json_each((
            SELECT nearest(
                :vector, group_concat(number), CAST(group_concat(vector, '') AS BLOB), {CANDIDATES},
                (SELECT json_group_array(number) FROM by_words)
            ) {source} AND number >= start AND number < start + {STRETCH}
        ))
    """


def ranking(batch: ReadBatch, query: str, chosen: str, limit: int) -> tuple[str, bool]:
    """SQL for `(number, score)` of the best `s` that are `chosen`, and if it is hybrid."""
    model, words = embedder(batch.settings), any_of(query)
    batch.bind(words=words, exact=query.lower())
    if model:
        batch.bind(model=model.name, vector=model.embed(query))
    by_words = f"""
        SELECT s.number, -bm25(entry_text) AS bm25
        FROM entry_text CROSS JOIN searchable s ON s.number = entry_text.rowid
        WHERE entry_text MATCH :words AND {chosen} ORDER BY 2 DESC, 1 DESC LIMIT {CANDIDATES}
    """
    if not words:  # Only symbols, which the index does not hold.
        by_words = f"""
            SELECT s.number, 1 FROM searchable s CROSS JOIN entry e USING (number)
            WHERE {chosen} AND instr(e.text, :exact) ORDER BY 1 DESC LIMIT {CANDIDATES}
        """
    # An entry that has no vector yet is judged by its words alone.
    sql = f"""
        WITH by_words (number, bm25) AS MATERIALIZED ({by_words}),
        by_meaning (number, cosine) AS MATERIALIZED (
            {_cosines(batch, chosen) if model else "SELECT 0, 0 WHERE false"}
        ),
        scales AS MATERIALIZED ({SCALES}),
        scaled AS (
            SELECT number, max(words) AS words, max(meaning) AS meaning, max(cosine) AS cosine
            FROM (
                SELECT number, coalesce((bm25 - w0) * 1.0 / (w1 - w0), 1) AS words, NULL AS meaning,
                    NULL AS cosine
                FROM by_words, scales
                UNION ALL
                SELECT number, NULL, max(0, coalesce((cosine - m0) / (m1 - m0), 1)), cosine
                FROM by_meaning, scales
            ) GROUP BY number
        )
        SELECT number, share * coalesce(words, 0) + (1 - share) * coalesce(meaning, words) + iif(
            words IS NULL, 0,
            {EXACT_BONUS} * (
                SELECT instr(lower(text), :exact) > 0 FROM entry WHERE number = scaled.number
            )
        ) AS score
        FROM scaled, scales WHERE words IS NOT NULL OR cosine >= {LEAST_COSINE}
        ORDER BY round(score, 4) DESC, number DESC LIMIT {limit}
    """
    return sql, bool(model)
