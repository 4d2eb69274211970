"""A source of needs: a query for one reason why something waits for a person."""

from typing import NamedTuple


class Source(NamedTuple):
    rows: str
    """A FROM clause that ends in a condition."""
    occasion: str
    """SQL that tells one such need from another, and from the same when it comes up again."""
    fields: dict[str, str]
    actions: tuple[str, ...]
    """They can name any field, as `{task}`."""
    is_everywhere: bool = False
    """One that has no project shows in every project's list."""
    number: str | None = None
    """If there are too many to list, those where this is highest are listed."""


def on_task(
    kind: str, rows: str, reason: str, *actions: str, occasion: str = "t.fence", **more: str
) -> Source:
    about = {"task": "t.number", "project": "t.project", "title": "t.title"}
    fields = {"kind": f"'{kind}'", "reason": reason, "untrusted": "t.untrusted"}
    occasion = f"t.number || ':' || {occasion}"
    return Source(rows, occasion, about | fields | more, actions, number="t.number")


def last_lease(column: str) -> str:
    return f"(SELECT {column} FROM lease WHERE task = t.number AND fence = t.fence)"
