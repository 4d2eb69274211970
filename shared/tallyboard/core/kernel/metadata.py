"""Filtering by metadata. Triggers flatten it into the table `term`, under a document's number."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from tallyboard.core.kernel.batches import ReadBatch
from tallyboard.core.kernel.fields import PLAIN, trimmed
from tallyboard.core.kernel.pages import PageRequest

MAX_VALUE = 500  # Longer values are not indexed.


def _pair(text: str) -> str:
    key, equals, value = text.partition("=")
    if not (key and equals) or len(value) > MAX_VALUE:
        raise ValueError(f"must be KEY=VALUE, with a value of at most {MAX_VALUE} characters")
    return text


Pair = Annotated[str, trimmed(0, 2000), PLAIN, AfterValidator(_pair)]
Term = tuple[list[str], str]
"""A value, and the one or two keys that it may be under."""


class ByMetadata(PageRequest):
    meta: Annotated[list[Pair], Field(max_length=20)] = Field(default_factory=list)
    """KEY=VALUE in the metadata, with nested keys dotted. All must match."""


def has_metadata(
    batch: ReadBatch, request: ByMetadata, document: str, more: Sequence[Term] = ()
) -> list[str]:
    pairs = (each.partition("=") for each in request.meta)
    conditions = []
    for number, (keys, value) in enumerate([*(([k.strip()], v) for k, _, v in pairs), *more]):
        batch.bind(**{f"key{number}": keys[0], f"other{number}": keys[-1], f"value{number}": value})
        conditions.append(f"""{document} IN (
            SELECT document FROM term
            WHERE key IN (:key{number}, :other{number}) AND value = :value{number}
        )""")
    return conditions
