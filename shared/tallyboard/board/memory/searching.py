"""Hybrid search: BM25 for names, errors and paths, fused with vectors for meaning.

Each side's scores are scaled to run from 0 to 1 over the candidates, and then mixed.
"""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, StringConstraints

from tallyboard.board.memory.enriching import Type
from tallyboard.board.memory.model import embedder, model_name
from tallyboard.board.memory.models import check_filters
from tallyboard.board.memory.words import any_of
from tallyboard.board.projects.keys import PROJECT_KEY
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import NOT_TEXT, AgentName, Key, Request, Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.validation import validate

CANDIDATES = 100
STRETCH = 8192
WORDS_SHARE = 0.45
LEAST_COSINE = 0.15  # Below this, and with no word in common, an entry is no answer.
EXACT_BONUS = 0.25  # For holding the very text of the query, such as an error message.

_INLINE = re.compile(r"(?<!\S)(project|type|by):([\w.-]+)(?!\S)")


class SearchEntries(Request):
    q: Annotated[str, StringConstraints(max_length=2000)]
    """Any text. `project:KEY`, `type:TYPE` and `by:NAME` in it are filters."""
    project: Key | None = None
    type: Type | None = None
    author: AgentName | None = None
    candidates: bool = False
    """Include the entries that nobody has confirmed yet."""
    limit: Annotated[int, Field(ge=1, le=50)] = 5


class Found(Result):
    id: str
    number: int
    summary: str
    type: Type
    score: float


class FoundEntries(Result):
    items: list[Found]
    mode: Literal["hybrid", "keyword"]


def _with_inline_filters(request: SearchEntries) -> SearchEntries:
    fields = request.model_dump()

    def take(match: re.Match[str]) -> str:
        name = "author" if match[1] == "by" else match[1]
        if name == "type" and match[2] not in get_args(Type):
            return match[0]  # As in `type:ignore`.
        fields[name] = match[2]
        return ""

    fields["q"] = _INLINE.sub(take, NOT_TEXT.sub(" ", request.q)).strip()
    return validate(SearchEntries, fields)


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
        scales AS (
            SELECT *
            FROM (
                SELECT iif(count(*) < {CANDIDATES}, 0, min(bm25)) AS w0, max(bm25) AS w1
                FROM by_words
            ), (
                -- Of the nearest only: a far one that the words found would flatten the rest.
                SELECT min(cosine) AS m0, max(cosine) AS m1
                FROM (SELECT cosine FROM by_meaning ORDER BY cosine DESC LIMIT {CANDIDATES})
            )
        ),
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
        SELECT number, {WORDS_SHARE} * coalesce(words, 0)
            + (1 - {WORDS_SHARE}) * coalesce(meaning, words) + iif(
            words IS NULL, 0,
            {EXACT_BONUS} * (
                SELECT instr(lower(text), :exact) > 0 FROM entry WHERE number = scaled.number
            )
        ) AS score
        FROM scaled WHERE words IS NOT NULL OR cosine >= {LEAST_COSINE}
        ORDER BY round(score, 4) DESC, number DESC LIMIT {limit}
    """
    return sql, bool(model)


@operation("GET /v1/entries/search", role=Role.MEMBER)
def search_entries(batch: ReadBatch, request: SearchEntries) -> Answer[FoundEntries]:
    """Find entries by their words and their meaning. Filters apply before ranking."""
    request = _with_inline_filters(request)
    batch.bind(project=request.project, type=request.type, author=request.author)
    check_filters(batch, request.project, request.author)
    conditions = {
        "true": True,
        "s.status = 'active'": not request.candidates,
        f"s.project = {PROJECT_KEY}": request.project,
        "s.type = :type": request.type,
        "s.author = :author": request.author,
    }
    chosen = " AND ".join(condition for condition, applies in conditions.items() if applies)
    best = f"""SELECT number, 0 AS score FROM searchable s WHERE {chosen}
        ORDER BY 1 DESC LIMIT {request.limit}"""
    best, is_hybrid = (
        ranking(batch, request.q, chosen, request.limit)
        if request.q
        else (best, bool(model_name(batch.settings)))
    )
    found = json_object("e", "id number summary type", score="best.score")

    def finish(items: list[dict[str, Any]]) -> dict[str, Any]:
        items.sort(key=lambda item: (round(item["score"], 4), item["number"]), reverse=True)
        rounded = [item | {"score": round(item["score"], 2)} for item in items]
        return {"items": rounded, "mode": "hybrid" if is_hybrid else "keyword"}

    source = f"FROM ({best}) best CROSS JOIN entry e USING (number)"
    return Answer(FoundEntries, json_array(found, source), finish)
