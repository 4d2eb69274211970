"""A diff as files and rows. Every line of its text is kept, whether it is understood or not."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from tallyboard.client.keyring import digest

MAX_COMPARED = 3000

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_KINDS = {"+": "add", "-": "del", " ": "same", "": "same"}
_BINARY = re.compile(
    r"^GIT binary patch\n(?:(?:literal|delta) \d+\n(?:\S+\n)+\n?){1,2}", re.MULTILINE
)
_PLAIN_HEADER = re.compile(r"index [0-9a-f]+\.\.[0-9a-f]+( 100644)?|(--- |\+\+\+ ).*")


@dataclass(slots=True)
class Row:
    kind: str
    """`add`, `del`, `same`, `hunk`, or `note` for any other line."""
    text: str
    old: int | None = None
    new: int | None = None
    is_fresh: bool = False
    """The last review did not have it."""


@dataclass
class File:
    name: str = ""
    rows: list[Row] = field(default_factory=list)
    since: str | None = None
    """Against the last review: `same`, `changed`, `new` or `gone`."""
    dropped: list[Row] = field(default_factory=list)
    """What the last review had, and this has not."""

    def count(self, kind: str) -> int:
        return sum(row.kind == kind for row in self.rows)

    @property
    def changes(self) -> list[Row]:
        return [row for row in self.rows if row.kind in ("add", "del")]


def parse(diff: str) -> list[File]:
    files, old, new, old_left, new_left = [File()], 0, 0, 0, 0
    lines = _BINARY.sub(_in_a_line, diff).removesuffix("\n").split("\n")
    for place, line in enumerate(lines):
        file, kind = files[-1], _KINDS.get(line[:1])
        if kind and (old_left > 0 or new_left > 0):
            in_old, in_new = kind != "add", kind != "del"
            file.rows.append(Row(kind, line[1:], old if in_old else None, new if in_new else None))
            old, old_left = old + in_old, old_left - in_old
            new, new_left = new + in_new, new_left - in_new
        elif hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            file.rows.append(Row("hunk", line))
        elif line.startswith(("diff --git a/", 'diff --git "a/')):
            files.append(File(_name(line.rpartition(' "b/' if line[-1] == '"' else " b/")[2])))
            old_left = new_left = 0
        elif _PLAIN_HEADER.fullmatch(line) and _leads_to_a_hunk(lines[place : place + 3]):
            if line.startswith("--- ") and file.changes:
                files.append(file := File())
            if line[0] != "i" and not line[4:].startswith("/dev/null"):
                file.name = _name(re.sub(r'^"?[ab]/', "", line[4:].partition("\t")[0]))
        else:
            file.rows.append(Row("note", line))
    return [each for each in files if each.name or each.rows]


def _in_a_line(patch: re.Match[str]) -> str:
    """The digest tells one version from the next."""
    _, _, _, form, size, *_ = patch[0].split(maxsplit=5)
    how = f"of {int(size):,} bytes" if form == "literal" else "that has changed"
    return f"A binary file {how} ({digest(patch[0])[:8]})\n"


def _leads_to_a_hunk(lines: list[str]) -> bool:
    starts = "".join(each[:4] for each in lines)
    return starts.startswith(("inde", "--- +++ @@ -", "+++ @@ -"))


def _name(written: str) -> str:
    """Git quotes an unusual name, with its bytes in octal."""
    if not written.endswith('"'):
        return written
    raw = re.sub(rb"\\([0-3][0-7]{2})", lambda x: bytes([int(x[1], 8)]), written[:-1].encode())
    return raw.decode(errors="replace")


def compare(files: list[File], earlier: list[File]) -> list[File]:
    """Mark what differs from an earlier diff. The base may have moved, so no line number counts."""
    before = {each.name: each for each in earlier}
    for file in files:
        if not (was := before.pop(file.name, None)):
            file.since = "new"
        elif _gist(file) == _gist(was):
            file.since = "same"
        else:
            file.since = "changed"
            _mark_rows(file, was)
    return [*files, *(File(x.name, [], "gone", x.changes) for x in before.values())]


def _gist(file: File) -> list[tuple[str, str]]:
    return [(row.kind, row.text) for row in file.rows if row.kind != "hunk"]


def _mark_rows(file: File, was: File) -> None:
    now, then = file.changes, was.changes
    before, after = ([(row.kind, row.text) for row in rows] for rows in (then, now))
    steps = [("replace", 0, len(then), 0, len(now))]
    if max(len(now), len(then)) <= MAX_COMPARED:
        steps = list(SequenceMatcher(None, before, after).get_opcodes())
    for step, start, stop, new_start, new_stop in steps:
        if step != "equal":
            file.dropped += then[start:stop]
            for row in now[new_start:new_stop]:
                row.is_fresh = True
