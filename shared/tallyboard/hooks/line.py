"""A hook's line to the board: bare HTTP, or the client if the board is a database."""

import json
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

from tallyboard import config
from tallyboard.client.keyring import SavedKey
from tallyboard.errors import TallyError
from tallyboard.sessions import joining, session_key

Send = Callable[[str, str, dict[str, Any]], Any]
"""Sends a route's fields under a key, and returns the answer's JSON."""


class Line:
    def __init__(self, settings: Mapping[str, Any], flags: Mapping[str, Any]) -> None:
        if url := str(settings.get("url", "")).strip().rstrip("/"):
            key = settings.get("key") or SavedKey(settings["home"], url).read() or ""
            self._send, self.users_key = _over_http(url), key.strip()
        else:
            self._send, self.users_key = _in_process(flags)
        self.session: str | None = None
        """The session to act as, instead of the user."""

    def call(self, route: str, /, **fields: Any) -> Any:
        fields = {name: value for name, value in fields.items() if value is not None}
        if not self.session:
            return self._send(route, self.users_key, fields)
        key = session_key(self.users_key, self.session)
        try:
            return self._send(route, key, fields)
        except TallyError as error:
            if error.code != "UNAUTHENTICATED" or route.endswith("/depart"):
                raise
        self._send("POST /v1/sessions", self.users_key, joining(self.users_key, self.session))
        return self._send(route, key, fields)


def _over_http(url: str) -> Send:
    from http.client import HTTPConnection, HTTPSConnection

    place = urlsplit(url)
    connection = (HTTPSConnection if place.scheme == "https" else HTTPConnection)(place.netloc)

    def send(route: str, key: str, fields: dict[str, Any]) -> Any:
        method, path = route.split()
        query, body = (
            (f"?{urlencode(fields)}", None) if method == "GET" else ("", json.dumps(fields))
        )
        headers = {"Authorization": f"Bearer {key}"}
        connection.request(method, place.path + path + query, body and body.encode(), headers)
        response = connection.getresponse()
        answer = json.load(response)
        if response.status >= 400:
            raise TallyError(answer["error"]["code"], answer["error"]["message"])
        return answer

    return send


def _in_process(flags: Mapping[str, Any]) -> tuple[Send, str]:
    from tallyboard.catalog import operations
    from tallyboard.client.local import LocalTransport
    from tallyboard.settings import Settings

    transport = LocalTransport(Settings.load(**flags), operator=False)
    transport.sweeper = lambda: None  # An agent is waiting.
    routes = {f"{each.method} {each.path}": each for each in operations()}

    def send(route: str, key: str, fields: dict[str, Any]) -> Any:
        return transport.with_key(key).send(routes[route], fields, None).model_dump()

    return send, transport.key or ""


def read_settings(flags: Mapping[str, Any]) -> dict[str, Any]:
    return config.merge(("url", "key", "db", "home", "project"), flags)
