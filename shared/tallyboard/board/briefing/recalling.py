"""The entries that a task's bundle has for its files: those that it names, and the caller's."""

from typing import Any

from tallyboard.board.memory.scoped import SCOPED, WRITTEN, EntryOrigin, origins, touches
from tallyboard.core.kernel.batches import json_array, json_object

MAX_READ, MAX_ENTRIES, LONGEST_TEXT = 200, 8, 1500

_TEXT = "t.title || ' ' || coalesce(t.acceptance, '') || ' ' || substr(t.body, 1, 8000)"
_SPACED = f"replace(replace(replace({_TEXT}, char(10), ' '), char(13), ' '), '`', ' ')"
_NAMED = f"""
    SELECT entry, path, true AS is_named FROM entry_scope WHERE path IN (
        SELECT lower(rtrim(ltrim(value, '(["''*'), '.,:;!?)]"''*'))
        FROM json_each('[' || replace(json_quote({_SPACED}), ' ', '","') || ']')
        WHERE value GLOB '*[./]?*'
    )
"""
FOR_ITS_FILES = json_array(
    json_object(
        "e",
        "number type",
        path="f.path",
        is_named="f.is_named",
        written=WRITTEN,
        text=f"substr(e.text, 1, {LONGEST_TEXT}) || iif(length(e.text) > {LONGEST_TEXT}, '…', '')",
    ),
    f"""FROM ({_NAMED} UNION ALL SELECT *, false FROM ({SCOPED})) f
    CROSS JOIN entry e ON e.number = f.entry
    WHERE e.status = 'active' AND coalesce(e.project = t.project, true)
    ORDER BY f.is_named DESC, f.path IN (SELECT value FROM json_each(:files)) DESC, e.number DESC
    LIMIT {MAX_READ}""",
)


def recalled(found: list[dict[str, Any]], files: list[str]) -> list[dict[str, Any]]:
    """Those about the very file come before those about its folder, and then the newest."""
    found = [row for row in found if row["is_named"] or touches(files, row["path"])]
    rows = {row["number"]: row for row in found}
    return [_item(rows[number], x) for number, x in list(origins(found).items())[:MAX_ENTRIES]]


def _item(row: dict[str, Any], origin: EntryOrigin) -> dict[str, Any]:
    origin.scopes[:] = list(dict.fromkeys(origin.scopes))[:5]
    about = f"{row['type']}, about {', '.join(origin.scopes)}"
    return {
        "number": row["number"],
        "about": about,
        "text": row["text"],
        "untrusted": False,
        "origin": origin.model_dump(),
    }
