"""Receipts: a delivery and its verdict, with all that is needed to check them offline."""

import json
from base64 import b64decode
from typing import Any, Literal

from tallyboard.board.ledger import merkle
from tallyboard.board.ledger.entries import ENTRY, presented
from tallyboard.board.ledger.proofs import span_hashes
from tallyboard.board.ledger.sealing import HEAD, Head, seal_through
from tallyboard.board.tasks.status import PUBLIC
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import Request, Result, Word
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.store.guards import Guard, refuse

FORMAT: Literal["tallyboard-receipt/1"] = "tallyboard-receipt/1"
TASK_FIELDS = ("number", "title", "body", "acceptance", "repo", "author")
DELIVERY_FIELDS = ("content_sha256", "verify_mode", "url", "commit", "notes", "model", "by_guest")


class OneDelivery(Request):
    delivery: Word


class Proven(Result):
    leaf: str
    salt: str | None
    body_text: str | None
    """Null if it was redacted."""
    proof: list[str]


class Statement(Result):
    """What the entries say, for reading. A verifier derives it again, and compares."""

    task: dict[str, Any]
    delivery: dict[str, Any]
    verdict: dict[str, Any] | None


class Receipt(Statement):
    format: Literal["tallyboard-receipt/1"]
    entries: list[Proven]
    """The delivery's, and then the verdict's."""
    note: str
    verifier_key: str
    """Only a hint: get the key from the board's site."""
    landing: dict[str, Any] | None = None
    """What the verdict's entry says of the landing. A verifier derives this again too."""


class Rows(Result):
    rows: list[dict[str, Any]]


THIS = "FROM delivery d CROSS JOIN task t ON t.number = d.task WHERE d.id = :delivery"
_NO_SUCH = refuse("NOT_FOUND", "There is no delivery {delivery}. A task lists its own.")
EXISTS = Guard(f"EXISTS (SELECT 1 {THIS})", _NO_SUCH)
IS_PUBLIC = Guard(f"EXISTS (SELECT 1 {THIS} AND {PUBLIC.format(task='t')})", _NO_SUCH)
# The entry holds the task as it stood, which a guest may see only if it was public then too.
WAS_PUBLIC = Guard(
    f"""(SELECT json_extract(body, '$.visibility') FROM journal WHERE seq = (SELECT d.seq {THIS}))
    IS NOT 'team'""",
    refuse("FORBIDDEN", "That was delivered before its task was public. Ask a member."),
)


def state(entries: list[Proven]) -> Statement:
    (header, body), *rest = [
        (json.loads(b64decode(each.leaf)), json.loads(each.body_text or "{}")) for each in entries
    ]
    verdicts = [
        {"verdict": leaf["kind"].removeprefix("task."), "agent": leaf["actor"], "at": leaf["at"]}
        | {name: said.get(name) for name in ("by", "own_work", "notes")}
        for leaf, said in rest
    ]
    return Statement(
        task={"id": header["subject"], **{name: body.get(name) for name in TASK_FIELDS}},
        delivery={"id": body.get("delivery_id"), "agent": header["actor"], "at": header["at"]}
        | {name: body.get(name) for name in DELIVERY_FIELDS},
        verdict=verdicts[0] if verdicts else None,
    )


def landing_in(entries: list[Proven]) -> dict[str, Any] | None:
    found: dict[str, Any] | None = json.loads(entries[-1].body_text or "{}").get("landing")
    return found


@operation("GET /v1/deliveries/{delivery}/receipt", role=Role.GUEST)
def get_receipt(batch: ReadBatch, request: OneDelivery) -> Answer[Receipt]:
    """Get the signed proof that the board recorded a delivery, and its verdict if it has one."""
    batch.bind(delivery=request.delivery)
    batch.require(*([IS_PUBLIC, WAS_PUBLIC] if batch.by_guest else [EXISTS]))

    def finish(found: dict[str, Any]) -> Receipt:
        head = seal_through(batch.board, Head(**found))

        def read(inner: ReadBatch) -> Answer[Rows]:
            inner.bind(delivery=request.delivery, size=head.size)
            source = f"""
                FROM (SELECT d.seq, t.id {THIS}) own
                CROSS JOIN journal j INDEXED BY journal_by_subject LEFT JOIN seal s ON s.seq = j.seq
                WHERE j.subject = own.id AND j.seq <= :size AND (j.seq = own.seq
                    OR j.parent = own.seq AND j.kind IN ('task.accepted', 'task.rejected')
                    AND (j.body IS NULL OR json_extract(j.body, '$.delivery_id') = :delivery))
                ORDER BY j.seq LIMIT 2
            """
            return Answer(Rows, json_object(rows=json_array(ENTRY, source)))

        entries = [
            Proven(
                **presented(row, exact=True),
                proof=span_hashes(batch.board, merkle.inclusion_spans(row["seq"] - 1, head.size)),
            )
            for row in batch.board.read(read).rows
        ]
        signed: dict[str, Any] = {"note": head.note, "verifier_key": head.verifier_key}
        said: dict[str, Any] = dict(state(entries)) | {"landing": landing_in(entries)}
        return Receipt(**said | signed, format=FORMAT, entries=entries)

    return Answer(Receipt, HEAD, finish)
