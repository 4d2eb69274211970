"""Notes from JSONL."""

import re
from collections.abc import Iterator

from tallyboard.board.memory.writing import NewEntry
from tallyboard.core.kernel.typed import as_meant
from tallyboard.fleet.backlogs.backlog import json_lines, malformed
from tallyboard.tools.importers.notes.found import Found, LeftOut, Read

TEXT_FIELDS = ("text", "content", "value")
RETIRED = ("superseded", "archived", "deleted", "tombstone")


def from_json_lines(text: str) -> Iterator[Found]:
    for line, record in json_lines(text):
        record = {name: value for name, value in record.items() if value is not None}
        kind = record.pop("_type", "issue" if "issue_type" in record else "memory")
        if str(kind).strip().lower() != "memory":
            yield LeftOut(line, "a record that is no note")
            continue
        if str(record.get("status")).strip().lower() in RETIRED:
            yield LeftOut(line, "a retired note")
            continue
        if not (field := next((name for name in TEXT_FIELDS if name in record), None)):
            raise malformed(line, "a note needs `text`")
        note = {"text": record.pop(field)}
        own_name = next((name for name in ("id", "key") if name in record), None)
        if own_name and "source_ref" not in record:
            note["source_ref"] = str(record.pop(own_name))
        shared = (name for name in NewEntry.model_fields if name in record)
        note |= {name: record.pop(name) for name in shared}
        rest = {metadata_key(name): value for name, value in record.items()}
        if rest and isinstance(metadata := note.get("metadata", {}), dict):
            note["metadata"] = rest | metadata
        yield Read(line, as_meant(note, NewEntry))


def metadata_key(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII).strip("_")
