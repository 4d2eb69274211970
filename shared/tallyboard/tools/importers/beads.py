"""Reading beads' `issues.jsonl`: one JSON object on each line."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tallyboard.core.kernel.fields import Line
from tallyboard.fleet.backlogs.backlog import (
    Backlog,
    Comment,
    Filled,
    Issue,
    Record,
    Seconds,
    Text,
    json_lines,
    parse,
)

ORDERING = ("blocks", "waits-for", "conditional-blocks")
UNDER_WAY = ("", "open", "in_progress", "hooked")
NOT_WORK = "gate molecule message agent role rig convoy event slot merge-request".split()
"""The types that `bd ready` does not offer."""
HAVE_FIELDS = """_type id title description design notes acceptance_criteria priority labels parent
    created_at closed_at defer_until dependency_count dependent_count comment_count"""


def _without_p(priority: Any) -> Any:
    return priority.strip().lstrip("Pp") if isinstance(priority, str) else priority


class Dependency(Record):
    depends_on_id: Line
    type: Text = "blocks"


class Bead(Record):
    id: Line
    title: Filled
    status: Text = "open"
    priority: Annotated[int, BeforeValidator(_without_p), Field(ge=0, le=4)] = 2
    issue_type: Text = ""
    description: str = ""
    design: str = ""
    notes: str = ""
    acceptance_criteria: Text = ""
    labels: list[Text] = Field(default_factory=list)
    assignee: Text = ""
    parent: Text = ""
    dependencies: list[Dependency] = Field(default_factory=list)
    defer_until: Seconds = None
    created_at: Seconds = None
    updated_at: Seconds = None
    closed_at: Seconds = None
    pinned: bool = False
    is_template: bool = False
    ephemeral: bool = False
    comments: Any = None


def read(text: str) -> Backlog:
    backlog = Backlog()
    latest: dict[str, tuple[int, int, Bead, dict[str, Any]]] = {}
    for line, record in json_lines(text):
        if (kind := str(record.get("_type") or "issue").strip().lower()) != "issue":
            backlog.skip(line, f"a {kind:.40} line, which is not an issue")
            continue
        if str(record.get("status")).strip().lower() == "tombstone":
            record = {**record, "title": "deleted"}  # A tombstone need not keep its title.
        bead = parse(Bead, record, line)
        versions = [
            (bead.updated_at or 0, line, bead, record),
            *filter(None, [latest.get(bead.id)]),
        ]
        latest[bead.id], *older = sorted(versions, key=lambda version: version[:2], reverse=True)
        for _, other_line, _, _ in older:
            backlog.skip(
                other_line, f"{bead.id} again; line {latest[bead.id][1]} is as new or newer"
            )
    for _, line, bead, record in latest.values():
        if bead.status.lower() == "tombstone":
            backlog.skip(line, f"{bead.id}, which was deleted")
        else:
            backlog.issues[bead.id] = _issue(bead, record, line)
            backlog.issues[bead.id].comments = list(_comments(backlog, bead, line))
            _report_misspelt_links(backlog, bead, line)
    return backlog


def _report_misspelt_links(backlog: Backlog, bead: Bead, line: int) -> None:
    """A link of any other type is only a remark, but `block` was surely meant to hold work back."""
    for edge in bead.dependencies:
        kind = edge.type[:40].lower()
        near = get_close_matches(kind, [*ORDERING, "parent-child"], n=1)
        if near and near != [kind]:
            what = f"{bead.id}'s link to {edge.depends_on_id}"
            backlog.skip(line, f"{what}, whose type is `{kind}` and not `{near[0]}`")


def _comments(backlog: Backlog, bead: Bead, line: int) -> Iterator[Comment]:
    written = bead.comments or []
    for place, each in enumerate(written if isinstance(written, list) else [written]):
        comment = {"text": each} if isinstance(each, str) else each
        if isinstance(comment, dict) and isinstance(text := comment.get("text"), str):
            yield Comment(str(comment.get("id", place)), str(comment.get("author") or ""), text)
        else:
            backlog.skip(line, f"{bead.id}'s comment {place + 1}, which has no `text`")


def _why_it_is_not_offered(bead: Bead) -> str:
    status, kind = re.sub(r"[ -]", "_", bead.status.lower()), bead.issue_type.lower()
    is_conditional = any(x.type.lower() == "conditional-blocks" for x in bead.dependencies)
    reasons = {
        f"its status is `{status[:40]}`": status not in UNDER_WAY
        and not (status == "deferred" and bead.defer_until),
        f"its type is `{kind}`": kind in NOT_WORK,
        "it is pinned": bead.pinned,
        "it is a template": bead.is_template or "template" in map(str.lower, bead.labels),
        "it is ephemeral": bead.ephemeral,
        "it is to run only if another fails": is_conditional,
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def _issue(bead: Bead, record: dict[str, Any], line: int) -> Issue:
    status = bead.status.lower()
    why = "" if status == "closed" else _why_it_is_not_offered(bead)
    sections = {"": bead.description, "## Design\n\n": bead.design, "## Notes\n\n": bead.notes}
    extras = {name: value for name, value in record.items() if name not in HAVE_FIELDS.split()}
    edges = [(edge.type.lower() or "blocks", edge.depends_on_id) for edge in bead.dependencies]
    parents = [bead.parent, *(to for kind, to in edges if kind == "parent-child")]
    return Issue(
        line=line,
        id=bead.id,
        title=bead.title,
        state="done" if status == "closed" else "parked" if why else "open",
        why=why,
        source=record,
        extras=extras,
        body="\n\n".join(head + text for head, text in sections.items() if text.strip()),
        acceptance=bead.acceptance_criteria,
        priority=bead.priority,
        labels=bead.labels,
        epic=bead.issue_type.lower() == "epic",
        assignee=bead.assignee or None,
        not_before=bead.defer_until,
        created_at=bead.created_at,
        closed_at=bead.closed_at,
        depends_on=[to for kind, to in edges if kind in ORDERING],
        parents=[parent for parent in parents if parent],
    )
