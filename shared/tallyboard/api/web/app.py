"""The Flask app: a route for each operation and each document."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, TextIO

from flask import Flask, Request, Response, request
from werkzeug.exceptions import ClientDisconnected, HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import Rule

from tallyboard.api.web import browsers
from tallyboard.api.web.access_log import LogLine
from tallyboard.api.web.calls import read_call
from tallyboard.api.web.documents import DOCUMENTS, Document
from tallyboard.api.web.pauses import PAUSED
from tallyboard.api.web.responses import download, error_response, json_response
from tallyboard.api.web.streams import resumable, stream
from tallyboard.board.tasks.artifacts import Artifact
from tallyboard.core.errors import TallyError, nearest
from tallyboard.core.kernel.board import Board
from tallyboard.core.kernel.operation import Operation

LOG_LINE = "tallyboard.log_line"
"""A request that has paused keeps its line."""


class View(NamedTuple):
    name: str
    answer: Callable[[Request, str], Response]
    """Answers a request, given the board's base URL."""


class MatchOnly(Rule):
    """We build no URLs, and compiling each rule's builders is a large part of a cold start."""

    def _compile_builder(self, append_unknown: bool = True) -> Callable[..., tuple[str, str]]:
        return lambda *_, **__: ("", "")


def create_app(
    board: Board,
    operations: Iterable[Operation[Any, Any]],
    documents: Mapping[str, Document] = DOCUMENTS,
    loopback: bool = False,
    log: TextIO | None = None,
    with_mcp: bool = True,
) -> Flask:
    """Without a `log` for every request, those that fail on the server go to standard error."""
    views: dict[str, dict[str, View]] = {}
    for path, document in documents.items():
        views[path] = {"GET": View(path, partial(_show, board, document))}
    if with_mcp:
        views["/mcp"] = {"POST": View("mcp", partial(_mcp, board))}
    for operation in operations:
        view = View(operation.name, partial(_operate, board, operation))
        views.setdefault(operation.path, {})[operation.method] = view
        if operation.streams:
            view = View(f"{operation.name}.stream", partial(stream, board, operation))
            views[f"{operation.path}/stream"] = {"GET": view}

    def respond(*_: Any, **__: Any) -> Response:
        current: Request = request._get_current_object()  # type: ignore[attr-defined]
        line = current.environ.get(LOG_LINE) or LogLine(current)
        base_url = board.settings.public_url or f"{current.scheme}://{current.host}"
        try:
            if loopback:
                browsers.refuse_foreign_pages(current, board.settings)
            browsers.refuse_page_views(current)
            line.operation, answer = _find_view(views, current)
            response = answer(current, base_url)
        except Exception as error:
            refusal = _as_refusal(error, line)
            line.code, response = refusal.code, error_response(refusal, base_url)
        if PAUSED in current.environ:
            current.environ[LOG_LINE] = line
            return response
        response.headers["X-Request-Id"] = line.id
        if log or response.status_code >= 500:
            line.write(response, log or sys.stderr)
        return response

    app = Flask(__name__, static_folder=None)
    app.url_map.strict_slashes = app.url_map.merge_slashes = False
    # A rule takes every method, or GET /v1/tasks/next would fall through to /v1/tasks/{task}.
    for path in views:
        app.url_map.add(MatchOnly(path.replace("{", "<").replace("}", ">"), endpoint=path))
        app.view_functions[path] = respond
    app.register_error_handler(HTTPException, respond)
    if hops := board.settings.trusted_proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=hops, x_proto=1)  # type: ignore[method-assign]
    return app


def _find_view(views: dict[str, dict[str, View]], request: Request) -> View:
    if not (methods := views.get(request.endpoint or "")):
        raise TallyError("NOT_FOUND", f"There is no such route.{nearest(request.path, views)}")
    if view := methods.get("GET" if request.method == "HEAD" else request.method):
        return view
    allow = sorted([*methods, "HEAD"] if "GET" in methods else methods)
    message = f"{request.endpoint} takes {' or '.join(methods)}."
    raise TallyError("METHOD_NOT_ALLOWED", message, {"allow": allow})


def _show(board: Board, document: Document, request: Request, base_url: str) -> Response:
    return document(board, base_url)


def _mcp(board: Board, request: Request, base_url: str) -> Response:
    from tallyboard.api.web.mcp import answer_mcp  # Only now, to keep it out of a cold start.

    return answer_mcp(board, request, base_url)


def _operate(
    board: Board, operation: Operation[Any, Any], request: Request, base_url: str
) -> Response:
    call = read_call(request, operation, base_url)
    reply = resumable(board, operation, call, request) if operation.streams else None
    if PAUSED in request.environ:
        return Response()
    reply = reply or board.call(operation, call)
    result = reply.result
    if isinstance(result, Artifact) and request.accept_mimetypes.best == "application/octet-stream":
        return download(result.data(), result.sha256)
    response = json_response(result.model_dump_json(), operation.status)
    if reply.replayed:
        response.headers["Idempotent-Replay"] = "true"
    return response


def _as_refusal(error: Exception, line: LogLine) -> TallyError:
    if isinstance(error, TallyError):
        return error
    if isinstance(error, ClientDisconnected):
        return TallyError("INVALID_BODY", "The request body ended early. Send it again.")
    line.note_crash(error)
    return TallyError(
        "INTERNAL",
        "The board failed unexpectedly. Repeat the request under the same idempotency key; if it "
        f"fails again, give the operator the request id {line.id}.",
    )
