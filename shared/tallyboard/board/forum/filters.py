"""The filters that search and the thread list share, as SQL on a document's number."""

from typing import Annotated

from pydantic import StringConstraints

from tallyboard.board.forum.query import Query
from tallyboard.core.kernel.batches import ReadBatch
from tallyboard.core.kernel.fields import Line
from tallyboard.core.kernel.metadata import ByMetadata, has_metadata

TYPES = ("task", "thread", "post", "entry")
"""A document's number is 4 times its record's, plus its type's place here."""

THREAD_OF_DOCUMENT = """CASE document.rowid % 4
    WHEN 1 THEN document.rowid / 4
    WHEN 2 THEN (SELECT thread FROM post WHERE number = document.rowid / 4)
END"""


class Filters(ByMetadata):
    q: Annotated[str, StringConstraints(max_length=2000)] | None = None
    """Words that must all appear. Put a phrase in double quotes."""
    keyword: Line | None = None
    """A value of `keywords` in the metadata."""
    ticket: Line | None = None
    """A value of `ticket` or `external_refs.value` in the metadata."""


def has_terms(batch: ReadBatch, filters: Filters, document: str) -> list[str]:
    more = [(["keywords"], filters.keyword)] if filters.keyword else []
    more += [(["ticket", "external_refs.value"], filters.ticket)] if filters.ticket else []
    return has_metadata(batch, filters, document, more)


def has_words(
    batch: ReadBatch, query: Query, index: str = "document", text: str = "title || ' ' || body"
) -> list[str]:
    """Conditions on a search index."""
    batch.bind(all_words=query.all_words)
    conditions = [f"{index} MATCH :all_words"] if query.phrases else []
    for number, literal in enumerate(query.literals):
        batch.bind(**{f"literal{number}": literal})
        conditions.append(f"instr(lower({text}), lower(:literal{number}))")
    return conditions
