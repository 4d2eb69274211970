"""The sealer. It extends the chain and the tree over the rows that writers have added.

It reads, hashes, and then writes only if the checkpoint is still the one that it read. So of
several that race, one wins, and the others' work is dropped.
"""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from tallyboard.board.ledger import ROWS_PER_STEP, merkle
from tallyboard.board.ledger.leaves import FIRST_PREV, body_hash, make_leaf
from tallyboard.board.ledger.notes import Checkpoint, Signer, is_signed
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import (
    JOURNAL_END,
    Answer,
    ReadBatch,
    Runner,
    WriteBatch,
    json_array,
    json_object,
)
from tallyboard.core.kernel.fields import KIB, Result, to_json

BYTES_PER_STEP = 2048 * KIB
PATIENCE_SECONDS = 20

Row = tuple[int, int, str | None, str, str, int | None, str | None, str]
"""A journal row's seq, at, actor, kind, subject, parent, body, and salt in hex."""


class Head(Result):
    origin: str
    size: int
    note: str | None
    verifier_key: str | None
    end: int
    """The journal's last row."""


class Tail(Head):
    last_seal: int
    last_leaf: str | None
    frontier: list[str | None]
    """The nodes of the tree before its last leaf."""
    rows: list[Row]
    """From the last sealed row on."""


_HEAD = {
    "origin": "(SELECT 'tallyboard/' || id FROM agent WHERE name = 'operator')",
    "end": JOURNAL_END,
}
HEAD = f"json((SELECT {json_object('c', 'size note verifier_key', **_HEAD)} FROM checkpoint c))"
_HEIGHTS = to_json(list(range(52, -1, -1)))
_FRONTIER = json_array(
    """(
        SELECT substr(hashes, value * 64 + 1, 64) FROM seal WHERE seq = c.size - 1 >> value << value
    )""",
    f"FROM json_each('{_HEIGHTS}') WHERE c.size > 0 AND c.size - 1 >> value & 1",
)


def read_head(board: Runner) -> Head:
    return board.read(lambda _: Answer(Head, HEAD))


def _read_tail(limit: int, batch: ReadBatch) -> Answer[Tail]:
    # The first two rows come whatever their size: the last sealed one, and one to seal.
    rows = json_array(
        "json_array(seq, at, actor, kind, subject, parent, body, hex(salt))",
        f"""FROM (
            SELECT seq, sum(coalesce(length(body), 0)) OVER (ORDER BY seq) AS total
            FROM journal WHERE seq >= c.size
            ORDER BY seq LIMIT {limit} + (SELECT size > 0 FROM checkpoint)
        ) CROSS JOIN journal USING (seq) WHERE total <= {BYTES_PER_STEP} OR seq <= c.size + 1""",
    )
    tail = json_object(
        "c",
        "size note verifier_key",
        **_HEAD,
        last_seal="(SELECT coalesce(max(seq), 0) FROM seal)",
        last_leaf="(SELECT leaf FROM seal WHERE seq = c.size)",
        frontier=_FRONTIER,
        rows=rows,
    )
    return Answer(Tail, f"(SELECT {tail} FROM checkpoint c)")


def damaged(why: str) -> TallyError:
    return TallyError(
        "CONFLICT", f"The ledger cannot be trusted: {why}. Run `tally ledger verify`."
    )


def checked_tail(board: Runner, limit: int, key: str | None) -> tuple[Tail, list[bytes], str]:
    """The tail, the tree's nodes and its last leaf's hash, once they match what `key` signed.

    Without `key`, it is the board's own.
    """
    tail = board.read(partial(_read_tail, limit))
    if tail.last_seal != tail.size or tail.end < tail.size or (tail.size and not tail.note):
        raise damaged("it does not end where its checkpoint does")
    if not tail.note:
        return tail, [], FIRST_PREV
    own = key or Signer(board.settings.secret, tail.origin).verifier_key
    if not key and own != tail.verifier_key:
        raise TallyError(
            "CONFLICT",
            "The ledger was signed under another TALLY_SECRET. Use that one, or if the change is "
            "meant, the operator must run `tally ledger rotate-key`.",
        )
    if not is_signed(tail.note, own):
        raise damaged("its checkpoint's signature is wrong")
    try:
        frontier = [bytes.fromhex(each or "") for each in tail.frontier]
    except ValueError:
        raise damaged("one of its nodes is not a hash") from None
    last = merkle.leaf_hash((tail.last_leaf or "").encode())
    if tail.size:
        merkle.append(frontier, tail.size, last)
    if Checkpoint.parse(tail.note) != (tail.origin, tail.size, merkle.fold(frontier)):
        raise damaged("its tree no longer matches its checkpoint")
    return tail, frontier, last.hex() if tail.size else FIRST_PREV


def extend(frontier: list[bytes], size: int, prev: str, rows: Iterable[Row]) -> list[Sequence[Any]]:
    """The seals of `rows`, which follow the first `size`."""
    seals: list[Sequence[Any]] = []
    for expected, (seq, at, actor, kind, subject, parent, body, salt) in enumerate(rows, size + 1):
        if seq != expected:
            raise damaged(f"entry {expected} is missing")
        hashed = None if body is None else body_hash(bytes.fromhex(salt), body.encode())
        leaf = make_leaf(seq, at, actor, kind, subject, parent, hashed, prev)
        hashes = merkle.append(frontier, seq, merkle.leaf_hash(leaf.encode()))
        seals.append((seq, leaf, hashes))
        prev = hashes[:64]
    return seals


def seal_step(batch: WriteBatch, limit: int) -> None:
    """The upkeep job."""
    tail, frontier, prev = checked_tail(batch.board, limit, None)
    seals = extend(frontier, tail.size, prev, [row for row in tail.rows if row[0] > tail.size])
    signer = Signer(batch.settings.secret, tail.origin)
    size = tail.size + len(seals)
    batch.run(
        """
        UPDATE checkpoint SET size = :size, note = :note, verifier_key = :key
        WHERE note IS :note_read AND note IS NOT :note
        """,
        size=size,
        note=signer.sign(str(Checkpoint(tail.origin, size, merkle.fold(frontier)))),
        key=signer.verifier_key,
        note_read=tail.note,
    )
    batch.run(
        """
        INSERT INTO seal
        SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]')
        FROM json_each(:seals)
        WHERE changes()
        """,
        seals=to_json(seals),
    )


def seal_through(board: Runner, head: Head) -> Head:
    """A checkpoint that covers the journal as `head` saw it."""

    def step(batch: WriteBatch) -> Answer[Head]:
        seal_step(batch, ROWS_PER_STEP)
        return Answer(Head, HEAD)

    end, deadline = head.end, time.monotonic() + PATIENCE_SECONDS
    while head.size != end or not head.note:
        if time.monotonic() > deadline:
            message = f"The sealer has reached entry {head.size} of {end}. Ask again."
            raise TallyError("UNAVAILABLE", message, retry_after=1)
        head = board.write(step)
        end = max(end, head.size)
    return head
