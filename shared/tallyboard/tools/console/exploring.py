"""Searching memory, tasks and threads from one box."""

import re
from typing import Any, NamedTuple, get_args

from flask import Blueprint, render_template, request

from tallyboard.board.forum.remarks import Kind
from tallyboard.core.errors import TallyError
from tallyboard.tools.console.context import asked, board

pages = Blueprint("exploring", __name__)

OF_EACH, OF_ONE, MOST_RANKED = 10, 25, 50
_FILTER = re.compile(r"(?<!\S)(project|type|by|tag):(\S+)", re.IGNORECASE)
_KINDS = {
    **dict.fromkeys(("task", "tasks"), "tasks"),
    **dict.fromkeys(("thread", "threads", "post", "posts"), "threads"),
    **dict.fromkeys(("entry", "entries", "memory"), "entries"),
    **dict.fromkeys({"work", *get_args(Kind)} - {"question"}, "work"),  # That is an entry's type.
}


class Found(NamedTuple):
    items: list[Any]
    next_cursor: str | None
    total: int | None = None


@pages.get("/explore")
def explore() -> str:
    typed = request.args.get("q", "")
    filters = {name.lower(): value.lower() for name, value in _FILTER.findall(typed)}
    try:
        found, problem = _find(_FILTER.sub("", typed).strip(), filters), None
    except TallyError as error:
        if error.status not in (400, 413):
            raise
        found, problem = {}, error.message
    return render_template("explore.html", q=typed, found=found, problem=problem)


def _find(words: str, filters: dict[str, str]) -> dict[str, Found]:
    """A `type:` that is no kind of record is a type of entry, such as `warning`."""
    named, tag = filters.get("type"), filters.get("tag")
    kind = request.args.get("only") or (named and _KINDS.get(named, "entries"))
    shared: dict[str, Any] = {"project": filters.get("project"), "author": filters.get("by")}
    paging: dict[str, Any] = {"limit": OF_ONE, **asked("cursor")} if kind else {"limit": OF_EACH}
    found = {}
    if kind in (None, "entries"):
        own = shared | {"type": None if named in _KINDS else named}
        found["entries"] = _entries(words, tag, own, paging)
    if kind in (None, "tasks"):
        found["tasks"] = _tasks(words, tag, shared, paging)
    if kind == "work" or (words and not kind):
        said: dict[str, Any] = shared | {
            "type": named if named in get_args(Kind) else "work",
            "tag": tag,
        }
        hits = board().search(q=words or None, **said, **paging)
        found["work"] = Found(hits.items, hits.next_cursor)
    if kind in (None, "threads") and not tag:
        found["threads"] = _threads(words, shared, paging)
    return found


def _entries(words: str, tag: str | None, filters: dict[str, Any], paging: dict[str, Any]) -> Found:
    client = board()
    if not words:
        page = client.list_entries(tag=tag, **filters, **paging)
        return Found(page.items, page.next_cursor, client.count_entries(tag=tag, **filters).count)
    ranked = client.search_entries(q=words, tag=tag, **filters, limit=MOST_RANKED).items
    start = max(request.args.get("cursor", 0, int), 0) if "cursor" in paging else 0
    stop = start + paging["limit"]
    return Found(ranked[start:stop], str(stop) if stop < len(ranked) else None, len(ranked))


def _tasks(words: str, tag: str | None, filters: dict[str, Any], paging: dict[str, Any]) -> Found:
    client = board()
    if tag or not words:
        chosen: dict[str, Any] = filters | {"status": "all", "label": tag, "words": words or None}
        page = client.list_tasks(**chosen, **paging)
        return Found(page.items, page.next_cursor, client.count_tasks(**chosen).count)
    hits = client.search(q=words, type="task", **filters, **paging)
    return Found(hits.items, hits.next_cursor)


def _threads(words: str, filters: dict[str, Any], paging: dict[str, Any]) -> Found:
    client = board()
    if not (words or any(filters.values())):
        page = client.list_threads(sort="activity", **paging)
        return Found(page.items, page.next_cursor, client.get_overview().counts["threads"])
    posts = client.search(q=words or None, type="post", **filters, **paging)
    titled = client.search(q=words or None, type="thread", **filters, limit=paging["limit"]).items
    hits = [*titled * ("cursor" not in paging), *posts.items]
    return Found([*{hit.thread_number: hit for hit in hits}.values()], posts.next_cursor)
