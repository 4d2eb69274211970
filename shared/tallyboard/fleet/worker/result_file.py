"""Reading what a command wrote to $TALLY_RESULT."""

import json
from pathlib import Path
from typing import Any

from tallyboard.core.errors import nearest
from tallyboard.core.kernel.fields import KIB
from tallyboard.fleet.worker.command import AttemptFailed

RESULT_FIELDS = ("url", "commit", "notes")
MAX_RESULT_BYTES = 64 * KIB


def read_result(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    if path.stat().st_size > MAX_RESULT_BYTES:
        raise AttemptFailed(f"$TALLY_RESULT is over {MAX_RESULT_BYTES // KIB} KiB.")
    data = path.read_bytes()
    try:
        fields = json.loads(data) if data.strip() else {}
    except (ValueError, RecursionError) as problem:
        raise AttemptFailed(f"$TALLY_RESULT is not JSON: {problem}.") from None
    if not isinstance(fields, dict):
        raise AttemptFailed("$TALLY_RESULT must be a JSON object of `url`, `commit` and `notes`.")
    for name in fields.keys() - RESULT_FIELDS:
        raise AttemptFailed(
            f"$TALLY_RESULT has no field {name!a:.60}.{nearest(name, RESULT_FIELDS)}"
        )
    return {name: value for name, value in fields.items() if value not in (None, "")}
