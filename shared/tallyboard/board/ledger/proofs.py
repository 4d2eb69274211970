"""The checkpoint, and proofs against it. A proof reads one row for each level of the tree."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from tallyboard.board.ledger import merkle
from tallyboard.board.ledger.entries import EXISTS, OneSeq
from tallyboard.board.ledger.notes import Checkpoint, b64
from tallyboard.board.ledger.sealing import HEAD, Head, checked_tail, damaged, seal_through
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import Answer, ReadBatch, Runner, json_array, json_object
from tallyboard.core.kernel.fields import MAX_INTEGER, Request, Result, to_json
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation


class GetCheckpoint(Request):
    seal: bool = True
    """False gives the stored checkpoint unchecked, however old it is."""


class Signed(Result):
    note: str | None
    """Null only if `seal` is false and nothing has been sealed."""
    size: int
    root: str | None
    verifier_key: str | None


class GetConsistency(Request):
    old: Annotated[int, Field(ge=0, le=MAX_INTEGER)]
    """The size of an earlier checkpoint."""


class Proof(Result):
    size: int
    hashes: list[str]
    note: str


class Nodes(Result):
    hashes: list[str | None]


def span_hashes(board: Runner, spans: Sequence[merkle.Span]) -> list[str]:
    """In base64."""
    parts = [merkle.nodes(span) for span in spans]

    def read(batch: ReadBatch) -> Answer[Nodes]:
        batch.bind(nodes=to_json([node for part in parts for node in part]))
        node = """(SELECT substr(hashes, json_extract(value, '$[1]') * 64 + 1, 64)
            FROM seal WHERE seq = json_extract(value, '$[0]'))"""
        return Answer(Nodes, json_object(hashes=json_array(node, "FROM json_each(:nodes)")))

    found = iter(board.read(read).hashes)
    try:
        return [b64(merkle.fold([bytes.fromhex(next(found) or "?") for _ in x])) for x in parts]
    except ValueError:
        raise damaged("a node of its tree is missing") from None


def _proof(board: Runner, head: Head, spans: Sequence[merkle.Span]) -> Proof:
    return Proof(size=head.size, hashes=span_hashes(board, spans), note=head.note or "")


@operation("GET /v1/ledger/checkpoint", role=Role.GUEST)
def get_checkpoint(batch: ReadBatch, request: GetCheckpoint) -> Answer[Signed]:
    """Get a signed checkpoint that covers everything written so far."""

    def finish(found: dict[str, Any]) -> Signed:
        head = Head(**found)
        if request.seal and (head := seal_through(batch.board, stored := head)) is stored:
            head = checked_tail(batch.board, 0, None)[0]
        root = b64(Checkpoint.parse(head.note).root) if head.note else None
        return Signed(note=head.note, size=head.size, root=root, verifier_key=head.verifier_key)

    return Answer(Signed, HEAD, finish)


@operation("GET /v1/ledger/{seq}/proof", role=Role.MEMBER)
def get_proof(batch: ReadBatch, request: OneSeq) -> Answer[Proof]:
    """Prove that an entry is in the tree. Its leaf's index is `seq` less 1."""
    batch.bind(seq=request.seq)
    batch.require(EXISTS)

    def finish(found: dict[str, Any]) -> Proof:
        head = seal_through(batch.board, Head(**found))
        return _proof(batch.board, head, merkle.inclusion_spans(request.seq - 1, head.size))

    return Answer(Proof, HEAD, finish)


@operation("GET /v1/ledger/consistency", role=Role.MEMBER)
def get_consistency(batch: ReadBatch, request: GetConsistency) -> Answer[Proof]:
    """Prove that the tree of `old` entries is the start of today's."""

    def finish(found: dict[str, Any]) -> Proof:
        head = seal_through(batch.board, Head(**found))
        if request.old > head.size:
            message = f"`old` is past the ledger's end, which is {head.size}. Has it been cut?"
            raise TallyError("INVALID_BODY", message, {"field": "old"})
        return _proof(batch.board, head, merkle.consistency_spans(request.old, head.size))

    return Answer(Proof, HEAD, finish)
