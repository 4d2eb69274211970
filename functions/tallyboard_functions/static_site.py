"""Keeping the copy of the site in S3 equal to what the board would show now."""

import hashlib
import json
from typing import Any

from botocore.exceptions import ClientError

from tallyboard.api.web.site import describe_site
from tallyboard.core.kernel.board import Board
from tallyboard_site.render import CONTENT_TYPES, render

CACHE_CONTROL = "public, max-age=60"  # Short, so that CloudFront needs no invalidation.
MARKER = "index.html"


def publish_site(s3: Any, bucket: str, board: Board, api_url: str) -> bool:
    """Upload the site if it has changed, and say whether it had."""
    site = describe_site(board, api_url)
    documents = {name: render(name, site) for name in CONTENT_TYPES}
    digest = hashlib.sha256(json.dumps(documents).encode()).hexdigest()
    if digest == _published_digest(s3, bucket):
        return False
    # The marker goes last, so that an upload that stops half way is made again.
    for name in sorted(documents, key=lambda name: name == MARKER):
        s3.put_object(
            Bucket=bucket,
            Key=name,
            Body=documents[name].encode(),
            ContentType=CONTENT_TYPES[name],
            CacheControl=CACHE_CONTROL,
            Metadata={"site": digest},
        )
    return True


def _published_digest(s3: Any, bucket: str) -> Any:
    try:
        return s3.head_object(Bucket=bucket, Key=MARKER)["Metadata"].get("site")
    except ClientError as error:
        # Without the right to list a bucket, a missing object is a 403.
        if error.response["Error"]["Code"] in ("403", "404"):
            return None
        raise
