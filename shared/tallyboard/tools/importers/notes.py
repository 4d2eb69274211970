"""Old notes as entries: from Markdown, from JSONL, and from the `memory` lines of a beads file."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from tallyboard.board.memory.models import MAX_TEXT
from tallyboard.board.memory.writing import MAX_PER_BATCH, NewEntry
from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.fields import KIB, to_json
from tallyboard.core.kernel.validation import validate
from tallyboard.fleet.backlogs.backlog import json_lines, malformed, markdown_lines

Note = dict[str, Any]

BATCH_BYTES = 512 * KIB
TEXT_FIELDS = ("text", "content", "value")
RETIRED = ("superseded", "archived", "deleted", "tombstone")
_HEADING = re.compile(r"#{1,6}\s+(.*)")
_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s")


def read(name: str, text: str) -> tuple[list[Note], int]:
    """The file's notes, each checked, and how many of its lines are not notes."""
    is_json = name.lower().endswith((".jsonl", ".ndjson", ".json")) or text.lstrip()[:1] == "{"
    found = list(_from_json(text) if is_json else _from_markdown(name, text))
    notes = [(line, note) for line, note in found if note]
    for line, note in notes:
        try:
            validate(NewEntry, note)
        except TallyError as error:
            raise malformed(line, error.message) from None
    return [note for _, note in notes], len(found) - len(notes)


def _from_json(text: str) -> Iterator[tuple[int, Note | None]]:
    for line, record in json_lines(text):
        record = {name: value for name, value in record.items() if value is not None}
        kind = record.pop("_type", "issue" if "issue_type" in record else "memory")
        if str(kind).strip().lower() != "memory" or record.get("status") in RETIRED:
            yield line, None
            continue
        if not (field := next((name for name in TEXT_FIELDS if name in record), None)):
            raise malformed(line, "a note needs `text`")
        note = {"text": record.pop(field)}
        if (source := record.pop("id", None) or record.pop("key", None)) is not None:
            note["source_ref"] = str(source)
        note |= {name: record.pop(name) for name in NewEntry.model_fields if name in record}
        rest = {re.sub(r"\W", "_", name, flags=re.A).strip("_"): x for name, x in record.items()}
        if rest and isinstance(metadata := note.get("metadata", {}), dict):
            note["metadata"] = rest | metadata
        yield line, note


def _from_markdown(name: str, text: str) -> Iterator[tuple[int, Note]]:
    """A section is a note. One that is only a list, or is too long, is a note for each part."""
    front = re.match(r"---\s*\n.*?\n---[ \t\r]*\n", text, re.DOTALL)
    text = "\n" * front[0].count("\n") + text[front.end() :] if front else text
    for line, heading, lines in _sections(text):
        body = "\n".join(lines).strip()
        unindented = [each for each in lines if each[:1].strip()]
        if unindented and all(map(_ITEM.match, unindented)):
            items = re.split(r"\n(?=\S)", body)
            parts = [
                f"{_ITEM.sub('', item, 1).strip()}{heading and f' ({heading})'}" for item in items
            ]
        elif len(body) + len(heading) + 2 > MAX_TEXT:
            parts = [part for part in re.split(r"\n\s*\n", f"{heading}\n{body}") if part.strip()]
        else:
            parts = [f"{heading}: {body}" if heading else body] if body else []
            # With nothing under it, a heading of a few words is a title, and a longer one a note.
            parts = parts or [heading] * (len(heading.split()) >= 4)
        for part in parts:
            yield line, {"text": part, "source_ref": name[:500]}


def _sections(text: str) -> Iterator[tuple[int, str, list[str]]]:
    start, heading = 1, ""
    lines: list[str] = []
    for number, (line, fenced) in enumerate(markdown_lines(text), 1):
        if not fenced and (title := _HEADING.match(line)):
            yield start, heading, lines
            start, heading, lines = number, re.sub(r"\s+#+$", "", title[1].strip()), []
        else:
            lines.append(line.rstrip())
    yield start, heading, lines


def load(
    client: Client, notes: list[Note], project: str | None, progress: Callable[[int], None]
) -> int:
    """Returns how many were new."""
    created, size = 0, 0
    batch: list[Any] = []
    for number, note in enumerate(notes, 1):
        batch.append(note)
        size += len(to_json(note).encode())
        if len(batch) == MAX_PER_BATCH or size > BATCH_BYTES or number == len(notes):
            created += client.import_entries(entries=batch, project=project).created
            progress(len(batch))
            batch, size = [], 0
    return created
