"""The `api` function: every operation and document, so that one base URL is enough.

Declaring all the operations would be half of a cold start. So a bundle has an index of its routes,
and an instance loads only the modules that its requests need.
"""

import json
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask

from tallyboard.api.web.app import create_app
from tallyboard.board import catalog
from tallyboard_functions.bridge import FunctionUrl
from tallyboard_functions.cold_start import open_board

INDEX = Path(__file__).with_name("routes.json")


def start() -> WSGIApplication:
    board = open_board()
    routes = json.loads(INDEX.read_bytes()) if INDEX.exists() else catalog.routes()

    @cache
    def app_of(modules: tuple[str, ...]) -> Flask:
        return create_app(board, catalog.operations(modules), log=sys.stdout)

    def answer(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        parts = environ["PATH_INFO"].rstrip("/").split("/")
        needed = tuple(module for path, module in routes if _may_match(path.split("/"), parts))
        # A path that is no operation's gets the whole app, which can name the nearest route.
        return app_of(needed or catalog.MODULES)(environ, respond)

    return answer


def _may_match(route: list[str], parts: list[str]) -> bool:
    pairs = zip(route, parts, strict=False)
    return len(route) == len(parts) and all(x == y or x.startswith("{") for x, y in pairs)


handler = FunctionUrl(start)
