"""Telling which delivered contents are text, which is what search reads."""

from tallyboard.board.tasks.artifacts import encode
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_array, json_object
from tallyboard.core.kernel.fields import Result


class Unread(Result):
    items: list[tuple[int, str]]
    """Each delivery's number, and its content in hex."""


def is_text(data: bytes) -> bool:
    return b"\0" not in data and encode(data)[1] == "utf-8"


def read_contents(batch: WriteBatch, limit: int) -> None:
    """The upkeep job, for what an earlier release delivered."""
    unread = json_array(
        "json_array(number, hex((SELECT content FROM artifact WHERE sha256 = content_sha256)))",
        f"""FROM delivery INDEXED BY delivery_unread
        WHERE is_text IS NULL AND verify_mode = 'stored' ORDER BY number DESC LIMIT {limit}""",
    )
    found = batch.board.read(lambda _: Answer(Unread, json_object(items=unread))).items
    texts = ", ".join(str(number) for number, data in found if is_text(bytes.fromhex(data)))
    batch.run(f"""
        UPDATE delivery SET is_text = number IN ({texts})
        WHERE number IN ({", ".join(str(number) for number, _ in found)}) AND is_text IS NULL
    """)
