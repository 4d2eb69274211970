"""Reading SQL text: its statements, and the arguments that each one names."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from tallyboard.core.store.driver import Statement

_LITERAL = r"'[^']*'"
_FILLER = re.compile(rf"({_LITERAL})|(?:\s|--[^\n]*)+")
_ARGUMENT = re.compile(rf"{_LITERAL}|:(\w+)")
_CARRIED = re.compile(rf"({_LITERAL})|@(\w+)")


def split(script: str) -> Iterator[str]:
    """The statements of a script in which each ends its last line."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    if parse(statement)[0]:
        raise ValueError(f"This statement has no closing semicolon: {statement}")


@lru_cache(maxsize=2048)
def parse(sql: str) -> tuple[str, tuple[str, ...]]:
    """The SQL as it is sent, and the names of its `:arguments`.

    Comments and layout are dropped, and each `@value` becomes a read of that column of `op`.
    """
    compact = _FILLER.sub(lambda match: match[1] or " ", sql).strip()
    compact = _CARRIED.sub(lambda match: match[1] or f"(SELECT {match[2]} FROM op)", compact)
    return compact, tuple(dict.fromkeys(filter(None, _ARGUMENT.findall(compact))))


def bind(sql: str, args: Mapping[str, Any], skips: int = 0) -> Statement:
    """A statement with only the arguments that it names, since sqld refuses a spare one."""
    compact, names = parse(sql)
    return Statement(compact, {name: args[name] for name in names}, skips)
