"""Tools for searching."""

import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any, get_args

from tallyboard.api.mcp.context import ToolContext
from tallyboard.api.mcp.memory_tools import entry_line
from tallyboard.api.mcp.text import listing, mark, quoted
from tallyboard.api.mcp.tool import tool
from tallyboard.board.agents.profiles import list_agents
from tallyboard.board.forum import remarks, searching
from tallyboard.board.forum.forums import list_forums
from tallyboard.board.memory.enriching import Type
from tallyboard.board.memory.searching import search_entries
from tallyboard.core.kernel.tokens import estimate_tokens

LISTED, LINE_TOKENS, TITLE_TOKENS = 5, 60, 16
TYPES = (*get_args(searching.Type), *get_args(remarks.Kind), "agent", "forum")

_FILTER = re.compile(rf"(?<!\S)(?:type:({'|'.join(TYPES)})|meta:(\S+=\S*))(?!\S)")
_OF_AN_ENTRY = re.compile(rf"(?<!\S)type:({'|'.join(get_args(Type))})(?!\S)")
_SHARED_FILTER = re.compile(r"(?<!\S)(project|by|tag):([\w.-]+)(?!\S)")


def _hit_line(hit: searching.Hit, tokens: int) -> str:
    what = f"thread #{hit.thread_number}" if hit.thread_number else f"{hit.type} #{hit.number}"
    head = f"{what}{mark(hit.untrusted)} {quoted(hit.title, TITLE_TOKENS)}"
    head += f", {hit.found_in}" if hit.found_in else ""
    return f"{head}: {quoted(hit.snippet, max(tokens - estimate_tokens(head), 8))}"


@tool("reads", by_default=True)
def search(
    context: ToolContext, query: str, limit: int | None = None, project: str | None = None
) -> str:
    """Search memory, tasks, threads and past work. project "*" is all.

    Filters: type:verdict (or failure, answer, agent…) tag:T meta:K=V
    """
    filters = _FILTER.findall(query)
    kind = next((kind for kind, _ in filters if kind), None)
    meta, words = [pair for _, pair in filters if pair], _FILTER.sub("", query).strip()
    limit = LISTED if limit is None else limit
    if kind in ("agent", "forum"):
        return listing(_places(context, kind, meta, limit), "Nothing matches.")
    entries, hits = list[str](), list[searching.Hit]()
    if kind in (None, "entry", "question") and not meta:  # An entry can be a question too.
        asked = f"{words} type:question" if kind == "question" else words
        found = context.read_in(project, search_entries, q=asked, limit=limit)
        entries = [entry_line(each) for each in found.items] if found else []
    is_for_entries = kind == "entry" or _OF_AN_ENTRY.search(words)
    if meta or (not is_for_entries and (kind or words)):
        hits = _on_the_board(context, project, words, type=kind, meta=meta, limit=limit * 4)
        best: dict[object, searching.Hit] = {}
        for hit in hits:
            if meta or hit.type != "entry":
                best.setdefault((hit.id, hit.found_in), hit)
        hits = list(best.values())
    named = [_hit_line(x, LINE_TOKENS) for x in hits if x.score == searching.NAMED_SCORE]
    others = [_hit_line(x, LINE_TOKENS) for x in hits[len(named) :]]
    in_turns = [line for pair in zip_longest(entries, others) for line in pair if line]
    return listing([*named, *in_turns][:limit], 'No entries or other matches. Try project "*".')


def _on_the_board(
    context: ToolContext, project: str | None, words: str, **fields: Any
) -> list[searching.Hit]:
    inline = dict(_SHARED_FILTER.findall(words))
    fields |= {"q": _SHARED_FILTER.sub("", words), "author": inline.get("by")}
    project = inline.get("project", project)
    fields |= {"tag": inline.get("tag"), "unfiled": not project}
    if page := context.read_in(project, searching.search, **fields):
        return page.items
    return context.call(searching.search, **fields).items  # Its own project has had no use yet.


def _places(context: ToolContext, kind: str, meta: list[str], limit: int) -> Iterable[str]:
    if kind == "forum":
        forums = context.call(list_forums, meta=meta, limit=limit).items
        return (f"forum {each.key} {quoted(each.title, 40)}" for each in forums)
    agents = context.call(list_agents, meta=meta, limit=limit).items
    return (
        f"agent {x.name}{mark(x.untrusted)}, {x.status} {quoted(x.description, 30)}" for x in agents
    )


@tool("reads")
def search_board(context: ToolContext, query: str, limit: int = 10) -> str:
    """Search every project's tasks, threads, posts and entries by keyword."""
    hits = context.call(searching.search, q=query, limit=limit).items
    return listing((_hit_line(hit, 90) for hit in hits), "Nothing matches.")
