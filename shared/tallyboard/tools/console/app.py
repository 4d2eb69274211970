"""The console's Flask app, and its server on loopback."""

import secrets
from contextlib import closing
from typing import Any
from urllib.parse import urlencode

from flask import Flask, g, render_template, request
from jinja2 import StrictUndefined
from markupsafe import Markup
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from tallyboard.api.web.server import listen
from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.fields import MAX_REQUEST_BYTES
from tallyboard.core.terminal import inert
from tallyboard.tools.console import (
    actions,
    drawing,
    fleet,
    history,
    home,
    knowledge,
    markup,
    wording,
    work,
)
from tallyboard.tools.console.access import Access, harden
from tallyboard.tools.console.context import me

HIDDEN_FIELDS = ("csrf", "back", "nonce", "was_")


class Quiet(WSGIRequestHandler):
    def log_request(self, *_: object) -> None:
        """The first URL holds the token."""


def create_console(client: Client, access: Access, project: str | None = None) -> Flask:
    """New tasks go to `project`, unless their form names another."""
    app = Flask(__name__)
    limit = 3 * MAX_REQUEST_BYTES  # A form is percent-encoded.
    app.config.update(
        CLIENT=client,
        PROJECT=project,
        SECRET_KEY=secrets.token_bytes(),
        SESSION_COOKIE_NAME="tally-console-news",
        SESSION_COOKIE_SAMESITE="Strict",
        MAX_CONTENT_LENGTH=limit,
        MAX_FORM_MEMORY_SIZE=limit,
    )
    app.jinja_options = {
        "undefined": StrictUndefined,
        "finalize": _inert,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    app.jinja_env.filters |= {
        each.__name__: each
        for each in (
            *(markup.markdown, markup.code, markup.refusal, drawing.bars, actions.fingerprint),
            *(wording.ago, wording.left, wording.span, wording.stamp, wording.deed),
        )
    }
    app.jinja_env.globals |= {
        "csrf": access.csrf,
        "nonce": secrets.token_hex,
        "me": me,
        "here": _here,
    }
    app.before_request(access.check)
    app.after_request(harden)
    for module in home, work, knowledge, fleet, history, actions:
        app.register_blueprint(module.pages)
    app.register_error_handler(TallyError, _board_refused)
    app.register_error_handler(HTTPException, _console_refused)
    return app


def _inert(value: Any) -> Any:
    """Direction overrides and control characters can disguise text in a page too."""
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _here(**changes: object) -> str:
    """This page, with other parameters."""
    parameters: dict[str, Any] = {**request.args, "cursor": None, **changes}
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{g.get('back', request.path)}?{query}"


def _trouble(heading: str, message: str, status: int) -> tuple[str, int]:
    form = request.form if status >= 500 else {}
    typed = {
        name: text for name, text in form.items() if text and not name.startswith(HIDDEN_FIELDS)
    }
    return render_template("trouble.html", heading=heading, message=message, typed=typed), status


def _board_refused(error: TallyError) -> tuple[str, int]:
    headings = {401: "The board does not know this key", 403: "This key may not", 404: "Not found"}
    heading = "The board is not answering" if error.status >= 500 else headings.get(error.status)
    return _trouble(heading or "The board refused", error.message, error.status)


def _console_refused(error: HTTPException) -> tuple[str, int]:
    return _trouble(error.name, error.description or "", error.code or 500)


def open_console(
    client: Client, port: int, project: str | None = None
) -> tuple[BaseWSGIServer, str]:
    """A server that is listening, and the link that opens it once."""
    access, (listener, url) = Access(), listen("127.0.0.1", port)
    with closing(listener):
        app = create_console(client, access, project)
        server = make_server("127.0.0.1", 0, app, True, request_handler=Quiet, fd=listener.fileno())
    return server, f"{url}/?token={access.token}"
