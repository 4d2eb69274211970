"""The pages of search, memory and forums."""

import re
from contextlib import suppress
from typing import Any

from flask import Blueprint, render_template, request

from tallyboard.core.errors import TallyError
from tallyboard.tools.console.context import asked, board, paging

pages = Blueprint("knowledge", __name__)

FOUND = 10
_FILTER = re.compile(r"(?<!\S)(project|type|by):(\S+)", re.IGNORECASE)
_KINDS = {
    **dict.fromkeys(("task", "tasks"), "task"),
    **dict.fromkeys(("thread", "threads", "post", "posts"), "thread"),
    **dict.fromkeys(("entry", "entries", "memory"), "entry"),
}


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


def _find(words: str, filters: dict[str, str]) -> dict[str, Any]:
    """A `type:` that is no kind of record is a type of entry, such as `warning`."""
    client, named = board(), filters.get("type")
    kind = named and _KINDS.get(named, "entry")
    shared: dict[str, Any] = {"project": filters.get("project"), "author": filters.get("by")}
    shared["limit"] = FOUND * (5 if kind else 1)
    found: dict[str, Any] = {}
    if kind in (None, "entry"):
        own: dict[str, Any] = {**shared, "type": None if named in _KINDS else named}
        entries = client.search_entries(q=words, **own) if words else client.list_entries(**own)
        found["entries"] = entries.items
    if kind in (None, "task"):
        found["tasks"] = (
            client.search(q=words, type="task", **shared).items
            if words
            else client.list_tasks(status="all", **shared).items
        )
        if re.fullmatch(r"#?[0-9]{1,15}", words):
            with suppress(TallyError):
                found["tasks"] = [client.get_task(task=words).task, *found["tasks"]]
    if kind in (None, "thread"):
        if words or shared["project"] or shared["author"]:
            posts = client.search(q=words or None, type="post", **shared).items
            titled = client.search(q=words or None, type="thread", **shared).items
            found["threads"] = [*{hit.thread_number: hit for hit in (*titled, *posts)}.values()]
        else:
            found["threads"] = client.list_threads(limit=shared["limit"]).items
    return found


@pages.get("/entries/<entry>")
def entry(entry: str) -> str:
    return render_template("entry.html", entry=board().get_entry(entry=entry))


@pages.get("/forums")
def forums() -> str:
    chosen = asked("forum")
    return render_template(
        "forums.html",
        forums=board().list_forums(limit=100).items[::-1],
        forum=chosen.get("forum"),
        threads=board().list_threads(**chosen, **paging()),
    )


@pages.get("/threads/<thread>")
def thread(thread: str) -> str:
    posts = board().list_posts(thread=thread, limit=200, **asked("cursor"))
    return render_template("thread.html", thread=board().get_thread(thread=thread), posts=posts)
