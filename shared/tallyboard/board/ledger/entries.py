"""Reading the ledger's entries, and why each happened."""

import json
from dataclasses import replace
from typing import Any

from tallyboard.board.ledger.notes import b64
from tallyboard.board.ledger.sealing import HEAD, Head, seal_through
from tallyboard.core.kernel.batches import JOURNAL_END, Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import Count, Line, Request, Result, Word
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.pages import Page, PageRequest, beyond_cursor, page
from tallyboard.core.store.guards import Guard, refuse

MAX_CAUSES = 1000


class Sealed(Request):
    seal: bool = True
    """False reads the ledger as it is stored, sealed or not, even if it is damaged."""
    exact: bool = False
    """Give `body_text`, `salt` and `hashes`, which a verifier needs, in place of `body`."""


class ListLedger(PageRequest, Sealed):
    subject: Line | None = None
    kind: Word | None = None
    actor: Word | None = None
    newest_first: bool = False


class OneSeq(Request):
    seq: Count


class GetLedgerEntry(OneSeq, Sealed):
    pass


class Header(Result):
    seq: int
    at: int
    actor: str | None
    kind: str
    subject: str
    parent: int | None


class LedgerEntry(Header):
    body: dict[str, Any] | None
    """Null if it was redacted."""
    leaf: str | None
    """The bytes that were hashed, in base64. Null until it is sealed."""
    body_text: str | None = None
    salt: str | None = None
    hashes: str | None = None


class LedgerPage(Page[LedgerEntry]):
    pass


class Causes(Result):
    items: list[Header]
    """The first cause first, and the entry itself last."""


HEADER = "seq at actor kind subject parent"
ENTRY = json_object(
    "j", HEADER, text="j.body", salt="lower(hex(j.salt))", leaf="s.leaf", hashes="s.hashes"
)
SOURCE = "FROM journal j LEFT JOIN seal s ON s.seq = j.seq"
EXISTS = Guard(
    "EXISTS (SELECT 1 FROM journal WHERE seq = :seq)",
    refuse("NOT_FOUND", "There is no entry {seq}. The ledger ends at {detail}."),
    JOURNAL_END,
)

_OF_A_DELIVERY = """json_extract(j.body, '$.delivery_id') = :subject AND j.subject = (
    SELECT t.id FROM delivery d CROSS JOIN task t ON t.number = d.task WHERE d.id = :subject
)"""


def presented(row: dict[str, Any], exact: bool) -> dict[str, Any]:
    text, leaf = row["text"], row["leaf"] and b64(row["leaf"].encode())
    if exact:
        return row | {"leaf": leaf, "body": None, "body_text": text}
    return row | {"leaf": leaf, "body": text and json.loads(text), "salt": None, "hashes": None}


@operation("GET /v1/ledger", role=Role.MEMBER)
def list_ledger(batch: ReadBatch, request: ListLedger) -> Answer[LedgerPage]:
    """List the ledger's entries, oldest first."""
    filters = request.model_dump(include={"subject", "kind", "actor"}, exclude_none=True)
    batch.bind(**filters)
    is_a_delivery = (request.subject or "").startswith("dlv_")
    conditions = [
        *(_OF_A_DELIVERY if is_a_delivery and x == "subject" else f"j.{x} = :{x}" for x in filters),
        beyond_cursor("j.seq", request.newest_first),
    ]
    rows = f"SELECT j.seq AS number, {ENTRY} AS item {SOURCE} WHERE {' AND '.join(conditions)}"
    listed = page(batch, request, LedgerPage, rows, request.newest_first)

    def finish(found: dict[str, Any]) -> dict[str, Any]:
        cut: dict[str, Any] = listed.amend(found["page"])
        if request.seal and not all(row["leaf"] for row in cut["items"]):
            seal_through(batch.board, Head(**found["head"]))
            last = (
                {"cursor": str(found["head"]["end"] + 1)}
                if request.newest_first and not request.cursor
                else {}
            )
            again = replace(batch.call, data={**batch.call.data, "seal": False, **last})
            sealed = batch.board.call(list_ledger, again).result
            # What was written meanwhile is left for the next page.
            items = [each for each in sealed.items if each.leaf]
            is_cut = items and len(items) < len(sealed.items)
            return {
                "items": items,
                "next_cursor": str(items[-1].seq) if is_cut else sealed.next_cursor,
            }
        return cut | {"items": [presented(row, request.exact) for row in cut["items"]]}

    return Answer(LedgerPage, json_object(page=f"json({listed.sql})", head=HEAD), finish)


@operation("GET /v1/ledger/{seq}", role=Role.MEMBER)
def get_ledger_entry(batch: ReadBatch, request: GetLedgerEntry) -> Answer[LedgerEntry]:
    """Read one entry."""
    batch.bind(seq=request.seq)
    batch.require(EXISTS)

    def finish(found: dict[str, Any]) -> dict[str, Any] | LedgerEntry:
        if found["entry"]["leaf"] or not request.seal:
            return presented(found["entry"], request.exact)
        seal_through(batch.board, Head(**found["head"]))
        again = replace(batch.call, data={**batch.call.data, "seal": False})
        sealed: LedgerEntry = batch.board.call(get_ledger_entry, again).result
        return sealed

    entry = f"json((SELECT {ENTRY} {SOURCE} WHERE j.seq = :seq))"
    return Answer(LedgerEntry, json_object(entry=entry, head=HEAD), finish)


@operation("GET /v1/ledger/{seq}/causes", role=Role.MEMBER)
def get_causes(batch: ReadBatch, request: OneSeq) -> Answer[Causes]:
    """Follow an entry's parents back: from a verdict to its delivery, lease, task and plan."""
    batch.bind(seq=request.seq)
    batch.require(EXISTS)
    chain = f"""
        WITH RECURSIVE chain (seq) AS (
            SELECT :seq
            UNION
            SELECT parent FROM chain CROSS JOIN journal USING (seq) LIMIT {MAX_CAUSES}
        )
        SELECT seq FROM chain
    """
    source = f"FROM journal j WHERE j.seq IN ({chain}) ORDER BY j.seq"
    return Answer(Causes, json_object(items=json_array(json_object("j", HEADER), source)))
