"""The filters that search and the thread list share, as SQL on a document's number."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from tallyboard.board.forum.query import Query
from tallyboard.core.kernel.batches import ReadBatch
from tallyboard.core.kernel.fields import PLAIN, Line, trimmed
from tallyboard.core.kernel.pages import PageRequest

TYPES = ("task", "thread", "post", "entry")
"""A document's number is 4 times its record's, plus its type's place here."""

THREAD_OF_DOCUMENT = """CASE document.rowid % 4
    WHEN 1 THEN document.rowid / 4
    WHEN 2 THEN (SELECT thread FROM post WHERE number = document.rowid / 4)
END"""
MAX_VALUE = 500  # Longer values are not indexed.


def _pair(text: str) -> str:
    key, equals, value = text.partition("=")
    if not (key and equals) or len(value) > MAX_VALUE:
        raise ValueError(f"must be KEY=VALUE, with a value of at most {MAX_VALUE} characters")
    return text


Pair = Annotated[str, trimmed(0, 2000), PLAIN, AfterValidator(_pair)]


class Filters(PageRequest):
    q: Annotated[str, StringConstraints(max_length=2000)] | None = None
    """Words that must all appear. Put a phrase in double quotes."""
    meta: Annotated[list[Pair], Field(max_length=20)] = Field(default_factory=list)
    """KEY=VALUE in the metadata, with nested keys dotted. All must match."""
    keyword: Line | None = None
    """A value of `keywords` in the metadata."""
    ticket: Line | None = None
    """A value of `ticket` or `external_refs.value` in the metadata."""


def has_terms(batch: ReadBatch, filters: Filters, document: str) -> list[str]:
    wanted = [([key.strip()], value) for key, _, value in (x.partition("=") for x in filters.meta)]
    wanted += [(["keywords"], filters.keyword)] if filters.keyword else []
    wanted += [(["ticket", "external_refs.value"], filters.ticket)] if filters.ticket else []
    conditions = []
    for number, (keys, value) in enumerate(wanted):
        batch.bind(**{f"key{number}": keys[0], f"other{number}": keys[-1], f"value{number}": value})
        conditions.append(f"""{document} IN (
            SELECT document FROM term
            WHERE key IN (:key{number}, :other{number}) AND value = :value{number}
        )""")
    return conditions


def has_words(batch: ReadBatch, query: Query) -> list[str]:
    """Conditions on the table `document`."""
    batch.bind(all_words=query.match("AND"))
    conditions = ["document MATCH :all_words"] if query.phrases else []
    for number, literal in enumerate(query.literals):
        batch.bind(**{f"literal{number}": literal})
        conditions.append(f"instr(lower(title || ' ' || body), lower(:literal{number}))")
    return conditions
