"""Replaying the journal into the records that it describes."""

import json
from collections import defaultdict
from collections.abc import Iterable

from tallyboard.board.ledger.places import named_artifacts
from tallyboard.board.ledger.records import RecordType
from tallyboard.tools.auditing.sources import Record, Redactions, Row

FIELDS: dict[RecordType, list[str]] = {
    "task": """number status attempts created_at closed_at title acceptance body repo mode
        lease_hours priority assignee review reviewer visibility max_attempts not_before lane
        external_id project group labels metadata untrusted featured depends_on parent""".split(),
    "delivery": "content_sha256 verify_mode url commit notes model".split(),
    "gate": "number status revision requester question risk deadline_at on_expiry tasks".split(),
    "thread": "number forum title metadata".split(),
    "post": "number author body thread_id to attachments metadata".split(),
    "entry": """number status type project author text summary topic mood source_ref tags scopes
        metadata code_block""".split(),
}
"""What is taken straight from a body that has it."""

DELETED: Record = {"text": "", "summary": "", "tags": [], "metadata": {}, "code_block": None}


class Replay:
    def __init__(self, redactions: Redactions) -> None:
        self._redactions = redactions
        self.records: dict[RecordType, dict[str, Record]] = defaultdict(dict)
        self.changed_at: dict[str, int] = {}
        """For each record's id, the last entry that changed it."""
        self._replies: dict[str, list[str]] = defaultdict(list)
        self._seq = 0

    def run(self, rows: Iterable[Row], until: int | None = None) -> None:
        for row in rows:
            if until is not None and row[0] > until:
                return
            self.apply(row)

    def apply(self, row: Row) -> None:
        self._seq, _, actor, kind, subject, _, text, *_ = row
        body = json.loads(text) if text else self._redactions.substitutes.get(self._seq, {})
        for sha256 in named_artifacts(body):
            self._set("artifact", sha256)
        match kind.split("."):
            case ["task" | "lease", verb]:
                self._task(verb, subject, actor, body)
            case ["delivery", "trusted"]:
                self._set("delivery", body["delivery_id"], untrusted=False)
            case ["gate", "raised"]:
                self._set("gate", subject, body, revision=1, decided_by=None, notes=None)
                self._set("gate", subject, stands_on=body["tasks"])
                for earlier in body["replaces"]:
                    rest = set(self.records["gate"][earlier]["stands_on"]) - set(body["tasks"])
                    self._set("gate", earlier, stands_on=list(rest))
            case ["gate", "approved" | "rejected" | "expired"]:
                self._set("gate", subject, body, decided_by=actor, notes=body.get("notes"))
            case ["gate", _]:
                self._set("gate", subject, body)
            case ["thread", "created"]:
                self._set("thread", subject, body, author=actor)
            case ["post", "created"]:
                self._set("post", subject, body)
            case ["entry", "deleted"]:
                self._set("entry", subject, body | DELETED)
                for reply in self._replies.pop(subject, []):
                    del self.records["reply"][reply]
            case ["entry", "replied"] if "id" in body:
                self._replies[subject].append(body["id"])
                self._set("reply", body["id"], author=actor, text=body["notes"])
            case ["entry", _]:
                self._set("entry", subject, body)

    def _set(
        self, kind: RecordType, id_: str, body: Record | None = None, **fields: object
    ) -> None:
        record = self.records[kind].setdefault(id_, {"id": id_})
        if body:
            record |= {name: body[name] for name in FIELDS[kind] if name in body}
        record |= fields
        self.changed_at[id_] = self._seq

    def _task(self, verb: str, task: str, actor: str | None, body: Record) -> None:
        self._set("task", task, body)
        fence, notes, delivery = body.get("fence"), body.get("notes"), body.get("delivery_id")
        match verb:
            case "created":
                self._set("task", task, author=actor, attempts=0, blockers_add_up=True)
                for child in body.get("children", []):
                    self._set("task", child, parent=task)
            case "claimed" | "handed_off":
                self._set("lease", f"{task}#{fence}", agent=body["agent"], state="live", notes=None)
                if verb == "handed_off":
                    self._set("lease", f"{task}#{body['fence'] - 1}", state=verb, notes=notes)
            case "released" | "expired":
                self._set("lease", f"{task}#{fence}", state=body["ending"], notes=notes)
            case "delivered":
                fresh = {
                    "verdict": None,
                    "verdict_by": None,
                    "verdict_notes": None,
                    "untrusted": body["by_guest"],
                }
                self._set("delivery", body["delivery_id"], body, task=task, agent=actor, **fresh)
                if fence:
                    self._set("lease", f"{task}#{fence}", state=verb)
            case "accepted" | "rejected" if delivery:
                self._set(
                    "delivery",
                    delivery,
                    verdict=verb,
                    verdict_by=None if body.get("by") == "auto" else actor,
                    verdict_notes=notes,
                )


def differences(replayed: Record, live: Record) -> list[str]:
    def plain(name: str, value: object) -> object:
        return (
            sorted(value)
            if name in ("depends_on", "tasks", "stands_on") and isinstance(value, list)
            else value
        )

    return [
        name
        for name, value in replayed.items()
        if plain(name, value) != plain(name, live.get(name))
    ]
