"""Search, ranked by BM25."""

from typing import Any, Literal

from tallyboard.board.forum.filters import THREAD_OF_DOCUMENT, TYPES, Filters, has_terms, has_words
from tallyboard.board.forum.forums import FORUM_KEY, KNOWN_FORUM
from tallyboard.board.forum.query import parse
from tallyboard.board.projects.keys import PROJECT_KEY, project_exists
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import AgentName, Key, Result, Word
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.names import known_agent
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.pages import Page

TITLE_WEIGHT = 4
SNIPPET_WORDS = 24
SNIPPET_CHARACTERS = 240

Type = Literal["task", "thread", "post", "entry"]


class Search(Filters):
    type: Type | None = None
    forum: Word | None = None
    project: Key | None = None
    """A thread is in its task's."""
    author: AgentName | None = None


class Hit(Result):
    type: Type
    id: str
    number: int
    title: str
    snippet: str
    score: float
    thread_id: str | None
    thread_number: int | None
    untrusted: bool


class Hits(Page[Hit]):
    partial: bool
    """Nothing has all of the words, so these have some of them."""


IN_FORUM = f"(SELECT forum FROM thread WHERE number = {THREAD_OF_DOCUMENT}) = {FORUM_KEY}"
# Its thread's document has the same words.
IS_NO_OPENING_POST = """NOT EXISTS (
    SELECT 1 FROM post WHERE document.rowid % 4 = 2 AND number = document.rowid / 4 AND opens
)"""

AUTHOR = "CASE document.rowid % 4 {} END".format(
    " ".join(
        f"WHEN {place} THEN (SELECT author FROM {table} WHERE number = document.rowid / 4)"
        for place, table in enumerate(TYPES)
    )
)
PROJECT = f"""CASE document.rowid % 4
    WHEN 0 THEN (SELECT project FROM task WHERE number = document.rowid / 4)
    WHEN 3 THEN (SELECT project FROM entry WHERE number = document.rowid / 4)
    ELSE (SELECT project FROM task WHERE number = (
        SELECT task FROM thread WHERE number = {THREAD_OF_DOCUMENT}
    ))
END"""
HIT = json_object(
    "found",
    "snippet score partial",
    type="found.number % 4",
    number="found.number / 4",
    id="coalesce(t.id, p.id, h.id, e.id)",
    title="coalesce(t.title, h.title, e.summary)",
    thread_id="h.id",
    thread_number="h.number",
    untrusted="""coalesce(
        t.untrusted, p.untrusted, (SELECT untrusted FROM post WHERE thread = h.number AND opens), 0
    )""",
)
RECORDS = """
    LEFT JOIN task t ON t.number = iif(found.number % 4 = 0, found.number / 4, NULL)
    LEFT JOIN post p ON p.number = iif(found.number % 4 = 2, found.number / 4, NULL)
    LEFT JOIN entry e ON e.number = iif(found.number % 4 = 3, found.number / 4, NULL)
    LEFT JOIN thread h ON h.number = iif(found.number % 4 = 1, found.number / 4, p.thread)
"""


def _ranked(conditions: list[str], partial: bool) -> str:
    # By `rank`, so that the index sorts and a snippet is made only for the rows that are kept.
    return f"""
        SELECT rowid AS number, -rank AS score, {partial} AS partial,
            substr(snippet(document, 1, '', '', '…', {SNIPPET_WORDS}), 1, {SNIPPET_CHARACTERS})
                AS snippet
        FROM document WHERE {" AND ".join(conditions)} AND rank MATCH 'bm25({TITLE_WEIGHT}, 1)'
        ORDER BY rank LIMIT :limit + 1 OFFSET :offset
    """


def _unranked(conditions: list[str], has_literal: bool) -> str:
    start = "max(1, instr(lower(body), lower(:literal0)) - 60)" if has_literal else "1"
    return f"""
        SELECT rowid AS number, 0 AS score, false AS partial,
            substr(body, {start}, {SNIPPET_CHARACTERS}) AS snippet
        FROM document WHERE {" AND ".join(conditions)}
        ORDER BY rowid DESC LIMIT :limit + 1 OFFSET :offset
    """


@operation("GET /v1/search", role=Role.MEMBER)
def search(batch: ReadBatch, request: Search) -> Answer[Hits]:
    """Search tasks, threads, posts and entries, best first. Any string is a valid query."""
    query, offset = parse(request.q or ""), int(request.cursor or 0)
    batch.bind(limit=request.limit, offset=offset, forum=request.forum, any_word=query.match("OR"))
    # The `+` stops the planner from running the full-text query once for each term's document.
    filters = has_terms(batch, request, "+document.rowid" if query.phrases else "document.rowid")
    is_narrowed = request.forum or request.project or request.author
    if request.type:
        filters.append(f"document.rowid % 4 = {TYPES.index(request.type)}")
    elif not filters:
        filters.append(IS_NO_OPENING_POST if any(query) or is_narrowed else "false")
    batch.bind(project=request.project, author=request.author)
    if request.project:
        batch.require(project_exists())
        filters.append(f"{PROJECT} = {PROJECT_KEY}")
    if request.author:
        batch.require(known_agent("author"))
        filters.append(f"{AUTHOR} = :author")
    if request.forum:
        batch.require(KNOWN_FORUM)
        filters.append(IN_FORUM)
    with_all = [*has_words(batch, query), *filters]

    found = _ranked(with_all, False) if query.phrases else _unranked(with_all, bool(query.literals))
    if len(query.phrases) > 1:
        none_has_all = f"NOT EXISTS (SELECT 1 FROM document WHERE {' AND '.join(with_all)})"
        with_any = _ranked([none_has_all, "document MATCH :any_word", *filters], True)
        found = f"SELECT * FROM ({found}) UNION ALL SELECT * FROM ({with_any})"

    def finish(hits: list[dict[str, Any]]) -> dict[str, Any]:
        hits.sort(key=lambda hit: hit["score"], reverse=True)
        for hit in hits:
            hit["type"], hit["snippet"] = TYPES[hit["type"]], " ".join(hit["snippet"].split())
            hit["score"] = float(f"{hit['score']:.3g}")
        return {
            "items": hits[: request.limit],
            "next_cursor": str(offset + request.limit) if len(hits) > request.limit else None,
            "partial": any(hit["partial"] for hit in hits),
        }

    return Answer(Hits, json_array(HIT, f"FROM ({found}) found {RECORDS}"), finish)
