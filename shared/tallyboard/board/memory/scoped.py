"""Finding the entries that are about some files."""

import re
from typing import Any

from tallyboard.board.claims.scopes import overlap
from tallyboard.board.memory.models import Entry
from tallyboard.core.kernel.batches import ReadBatch, json_object
from tallyboard.core.kernel.fields import Result, to_json


class EntryOrigin(Result):
    """What a program with the repository needs, to tell whether the files have changed since."""

    number: int
    scopes: list[str]
    """Those of its scopes that were asked about, in lower case."""
    at: int
    commit: str | None = None


# Scopes that are a file or one of its folders, that lie under it, or globs that start as it does.
SCOPED = """
    SELECT entry, path FROM entry_scope WHERE path IN (SELECT value FROM json_each(:above))
    UNION
    SELECT s.entry, s.path FROM json_each(:under) f
    CROSS JOIN entry_scope s ON s.path >= f.value AND s.path < f.value || char(1114111)
    UNION
    SELECT entry, path FROM entry_scope s INDEXED BY entry_scope_globs
    WHERE path GLOB '*[*?]*' AND EXISTS (
        SELECT 1 FROM json_each(:files)
        WHERE instr(value, substr(s.path, 1, instr(replace(s.path, '?', '*'), '*') - 1)) = 1
    )
"""
"""It finds too many, so each `path` must pass `touches` too."""
WRITTEN = json_object(at="e.updated_at", commit="json_extract(e.metadata, '$.commit') || ''")


def bind_files(batch: ReadBatch, given: list[str]) -> list[str]:
    """Returns them as scopes are kept."""
    files = [path.casefold() for path in given]
    above = {"/".join(x.split("/")[:n]) for x in files for n in range(1, x.count("/") + 2)}
    under = ["" if x == "." else re.split(r"[*?]", f"{x}/")[0] for x in files]
    batch.bind(files=to_json(files), under=to_json(under), above=to_json(sorted(above)))
    return files


def touches(files: list[str], scope: str, scope_type: str = "file") -> bool:
    return any(overlap(path, "file", scope, scope_type) for path in files)


def origins(found: list[dict[str, Any]]) -> dict[int, EntryOrigin]:
    """Of rows that have an entry's `number`, one `path` of it, and `written`."""
    known: dict[int, EntryOrigin] = {}
    for row in found:
        new = EntryOrigin(number=row["number"], scopes=[], **row["written"])
        known.setdefault(row["number"], new).scopes.append(row["path"])
    return known


def origin_of(entry: Entry) -> dict[str, Any]:
    commit = entry.metadata.get("commit")
    written = {"at": entry.updated_at, "commit": commit if isinstance(commit, str) else None}
    return {"number": entry.number, "scopes": entry.scopes, **written}
