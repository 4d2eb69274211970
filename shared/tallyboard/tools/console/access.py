"""Who gets in. Any page that the user opens can send to loopback, and so can other users."""

import hmac
import secrets
import threading

from flask import abort, redirect, request
from werkzeug import Response

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _matches(given: str | None, expected: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), expected.encode())


class Access:
    """The token opens it once. After that, the cookie does."""

    def __init__(self) -> None:
        self.token, self._pass, self.csrf = (secrets.token_urlsafe(24) for _ in range(3))
        self._unused = threading.Lock()

    def check(self) -> Response | None:
        port = request.environ["SERVER_PORT"]
        if request.host not in (f"127.0.0.1:{port}", f"localhost:{port}"):
            abort(403, "The console answers only at 127.0.0.1.")
        if request.headers.get("Origin") not in (None, f"http://{request.host}"):
            abort(403, "The console refuses requests from other sites.")
        if request.endpoint == "static":
            return None
        cookie = f"tally-console-{port}"
        is_in, token = _matches(request.cookies.get(cookie), self._pass), request.args.get("token")
        if token and request.method == "GET":
            if is_in or (_matches(token, self.token) and self._unused.acquire(blocking=False)):
                entry = redirect("/", 303)
                entry.set_cookie(cookie, self._pass, httponly=True, samesite="Strict")
                return entry
            abort(403, "That link is wrong, or has been used. Start `tally console` again.")
        if not is_in:
            abort(403, "Open the link that `tally console` printed. It works once.")
        if request.method == "POST" and not _matches(request.form.get("csrf"), self.csrf):
            abort(403, "This form is from an earlier console. Reload the page.")
        return None


def harden(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
