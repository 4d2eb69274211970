"""What every page and action has to hand."""

from typing import Any

from flask import current_app, g, request

from tallyboard.board.agents.profiles import Me
from tallyboard.client.client import Client

PAGE = 40


def board() -> Client:
    client: Client = current_app.config["CLIENT"]
    return client


def me() -> Me:
    if "me" not in g:
        g.me = board().get_me()
    found: Me = g.me
    return found


def is_operator() -> bool:
    return me().role == "operator"


def asked(*names: str) -> dict[str, Any]:
    """Those of the query's parameters that were filled in."""
    return {name: value for name in names if (value := request.args.get(name, "").strip())}


def paging() -> dict[str, Any]:
    return {"limit": PAGE, **asked("cursor")}
