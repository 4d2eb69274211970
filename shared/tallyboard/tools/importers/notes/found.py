"""What reading a file of notes gives."""

from typing import Any, NamedTuple

Note = dict[str, Any]
"""The fields of a new entry."""


class Read(NamedTuple):
    line: int
    note: Note


class LeftOut(NamedTuple):
    line: int
    what: str


class Mention(NamedTuple):
    """An `@path`, which has a coding agent read that file too."""

    line: int
    path: str
    headings: tuple[str, ...]
    is_alone: bool
    """It is a line of its own, and so is in no note's text."""


Found = Read | LeftOut | Mention
