"""MCP over stateless Streamable HTTP."""

import json
from contextlib import suppress
from typing import Any

from flask import Request, Response

from tallyboard.api.mcp.context import ToolContext
from tallyboard.api.mcp.protocol import respond
from tallyboard.api.mcp.tool import listing_for
from tallyboard.api.web.calls import bearer_key, read_body
from tallyboard.api.web.responses import INERT, json_response
from tallyboard.board.agents.joining import join_session
from tallyboard.board.agents.profiles import get_me
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel import wire
from tallyboard.core.kernel.board import Board
from tallyboard.core.kernel.calls import Call
from tallyboard.core.kernel.identity import Role, identify
from tallyboard.core.kernel.operation import Operation
from tallyboard.core.sessions import joining, session_key, session_name

PARAMETERS = ("tools", "project", "session")


def answer_mcp(board: Board, request: Request, base_url: str) -> Response:
    tools, project, session = (request.args.get(name) for name in PARAMETERS)
    if request.args.keys() - PARAMETERS or tools not in (None, "all", "default"):
        message = "The URL takes `tools=all`, `project=KEY` and `session=NAME`, and nothing else."
        raise TallyError("INVALID_BODY", message)
    key = _own_key(board, bearer_key(request), session)

    def send(operation: Operation[Any, Any], fields: dict[str, Any]) -> Any:
        data = wire.parse_body(wire.encode_body(fields))
        return board.call(operation, Call(data, key, base_url=base_url)).result

    context = ToolContext(send, project or None)
    headers = {name.lower(): value for name, value in request.headers}
    document, status = respond(
        read_body(request), lambda: context, listing_for(key, tools), headers
    )
    if document is None:
        return Response(b"", status, INERT)
    return json_response(json.dumps(document, separators=(",", ":")), status)


def _own_key(board: Board, key: str | None, session: str | None) -> str | None:
    """The key that the tools act under. It has been checked, and is never the operator's."""
    if identify(key, board.settings.operator_key).role is not Role.OPERATOR and not session:
        board.call(get_me, Call(key=key))
        return key
    name = session or session_name("mcp", "operator")
    with suppress(TallyError):
        board.call(get_me, Call(key=(own := session_key(key or "", name))))
        return own
    board.call(join_session, Call(joining(key or "", name), key))
    return own
