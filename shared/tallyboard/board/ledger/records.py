"""The live records in the form that replaying the journal gives, for a deep verification."""

from typing import Any, Literal

from tallyboard.board.tasks.graph import LINKS, OPEN_BLOCKERS
from tallyboard.board.tasks.posting import COLUMNS, MARKS
from tallyboard.core.kernel.batches import (
    JOURNAL_END,
    Answer,
    ReadBatch,
    json_array,
    json_bool,
    json_object,
)
from tallyboard.core.kernel.fields import Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.pages import Page, PageRequest, page

RecordType = Literal[
    "task", "lease", "delivery", "gate", "thread", "post", "entry", "reply", "artifact"
]


class ListRecords(PageRequest):
    type: RecordType


class Records(Result):
    """Those of one row: one record, or all of a task's leases."""

    records: list[dict[str, Any]]


class RecordPage(Page[Records]):
    as_of: int
    """The journal's last row when the page was read."""


def _json(alias: str, names: str) -> dict[str, str]:
    return {name: f"json({alias}.{name})" for name in names.split()}


_TASK = json_object(
    "t",
    "id number author status attempts created_at closed_at",
    **{name: journalled for name, (_, _, journalled) in COLUMNS.items()} | MARKS,
    blockers_add_up=json_bool(f"t.blockers = {OPEN_BLOCKERS}"),
    depends_on=LINKS["depends_on"],
    parent=LINKS["parent"],
)
_LEASE = json_object("l", "agent state notes", id="t.id || '#' || l.fence")
_DELIVERY = json_object(
    "t",
    "id agent content_sha256 verify_mode url notes model verdict verdict_by verdict_notes",
    commit="t.commit_id",
    untrusted=json_bool("t.untrusted"),
    task="(SELECT id FROM task WHERE number = t.task)",
)
_GATE = json_object(
    "t",
    "id number status revision requester question risk deadline_at on_expiry decided_by notes",
    tasks=json_array("o.id", "FROM gated x JOIN task o ON o.number = x.task WHERE gate = t.number"),
    stands_on=json_array(
        "o.id", "FROM gated x JOIN task o ON o.number = x.task WHERE gate = t.number AND stands"
    ),
)
_THREAD = json_object("t", "id number forum author title", **_json("t", "metadata"))
_POST = json_object(
    "t",
    "id number author body",
    thread_id="(SELECT id FROM thread WHERE number = t.thread)",
    to="json(t.recipients)",
    **_json("t", "attachments metadata"),
)
_ENTRY = json_object(
    "t",
    "id number status type project author text summary topic mood source_ref",
    **_json("t", "tags scopes metadata code_block"),
)

RECORDS: dict[RecordType, tuple[str, str]] = {
    "task": ("task", f"json_array({_TASK})"),
    "lease": ("task", json_array(_LEASE, "FROM lease l WHERE l.task = t.number")),
    "delivery": ("delivery", f"json_array({_DELIVERY})"),
    "gate": ("gate", f"json_array({_GATE})"),
    "thread": ("thread", f"json_array({_THREAD})"),
    "post": ("post", f"json_array({_POST})"),
    "entry": ("entry", f"json_array({_ENTRY})"),
    "reply": ("reply", f"json_array({json_object('t', 'id author text')})"),
    "artifact": ("artifact", f"json_array({json_object(id='t.sha256')})"),
}
"""For each type, a table `t`, and SQL for the array of records that one of its rows has."""


@operation("GET /v1/ledger/records", role=Role.MEMBER)
def list_records(batch: ReadBatch, request: ListRecords) -> Answer[RecordPage]:
    """List the stored records of one type, to compare with a replay of the ledger."""
    table, records = RECORDS[request.type]
    rows = f"""
        SELECT t.rowid AS number, {json_object(records=records)} AS item FROM {table} t
        WHERE t.rowid > :cursor ORDER BY t.rowid LIMIT :limit + 1
    """
    listed = page(batch, request, RecordPage, rows, newest_first=False)
    return Answer(
        RecordPage,
        json_object(page=f"json({listed.sql})", as_of=JOURNAL_END),
        lambda found: listed.amend(found["page"]) | {"as_of": found["as_of"]},
    )
