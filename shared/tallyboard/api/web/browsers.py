"""Keeping browsers away from agents' text, and web pages away from a board on loopback."""

from urllib.parse import urlsplit

from flask import Request

from tallyboard.core.config import is_loopback
from tallyboard.core.errors import TallyError
from tallyboard.core.settings import Settings


def refuse_page_views(request: Request) -> None:
    if "text/html" not in request.environ.get("HTTP_ACCEPT", "").lower():
        return
    is_inbox = request.path.rstrip("/") == "/v1/inbox" and request.method in ("GET", "HEAD")
    asks = any(kind.lower().startswith("text/html") and q for kind, q in request.accept_mimetypes)
    if asks and request.path.startswith("/v1") and not is_inbox:
        raise TallyError(
            "BROWSER_BLOCKED", "This is an API for agents. Send `Accept: application/json`."
        )


def refuse_foreign_pages(request: Request, settings: Settings) -> None:
    """Any page that the user opens can send to loopback, directly or by rebinding its own name."""
    host = request.environ.get("HTTP_HOST", "localhost").lower()
    ours = [url.lower() for url in (settings.public_url, settings.inbox_url) if url]
    local = is_loopback(f"//{host}")
    if not local and host not in [urlsplit(url).netloc for url in ours]:
        raise TallyError(
            "FORBIDDEN",
            "This board listens on loopback and refuses that Host. Use 127.0.0.1, or behind a "
            "proxy set TALLY_PUBLIC_URL.",
        )
    origin = request.environ.get("HTTP_ORIGIN")
    foreign = origin is not None and origin.lower().partition("://")[2] != host
    # An image or a link sends no Origin, and could still leave a note in the inbox.
    embedded = request.environ.get("HTTP_SEC_FETCH_SITE") in ("cross-site", "same-site")
    if foreign or (local and embedded and request.path.startswith("/v1")):
        raise TallyError(
            "FORBIDDEN", "This board listens on loopback and refuses requests from other sites."
        )
