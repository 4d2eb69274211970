"""The start of entries' texts, for a job that reads them, computes, and then writes."""

from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import Result


class Excerpt(Result):
    number: int
    fingerprint: str
    """The job writes only if the entry still has this."""
    text: str


class Excerpts(Result):
    items: list[Excerpt]


def excerpt_json(characters: int) -> str:
    return json_object("e", "number fingerprint", text=f"substr(e.text, 1, {characters})")


def read_excerpts(batch: ReadBatch, source: str, characters: int) -> list[Excerpt]:
    """Of the entries `e` in `source`, a FROM clause, in a read of its own."""
    sql = json_object(items=json_array(excerpt_json(characters), source))
    return batch.board.read(lambda _: Answer(Excerpts, sql)).items
