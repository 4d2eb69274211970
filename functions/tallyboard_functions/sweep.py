"""The `sweep` function, which a schedule invokes: the upkeep jobs, then the static site."""

import json
import os
from functools import cache
from typing import Any

from tallyboard.board.upkeep.sweep import sweep
from tallyboard_functions.cold_start import aws, open_board
from tallyboard_functions.static_site import publish_site

SITE_BUCKET = "TALLY_SITE_BUCKET"

warm = cache(open_board)


class JobsFailed(Exception):
    """Raised after every job has had its turn, so that the platform counts an error."""


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    board, bucket = warm(), os.environ.get(SITE_BUCKET)
    report = sweep(board).model_dump()
    if bucket and (api_url := board.settings.public_url):
        report["published"] = publish_site(aws("s3"), bucket, board, api_url)
    elif bucket:  # This instance started before the first deployment had recorded its URLs.
        warm.cache_clear()
        board.close()
    print(json.dumps({"id": getattr(context, "aws_request_id", None), **report}))
    if failed := [run["job"] for run in report["jobs"] if run["error"]]:
        raise JobsFailed(", ".join(failed))
    return report
