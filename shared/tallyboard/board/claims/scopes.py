"""Scopes: normalising a path or a glob, and telling whether two can name the same file.

`*`, `?` and `**` are the only wildcards, so `app/[id]/page.tsx` is a plain path. Case is ignored,
since a team's file systems need not agree on it.
"""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Annotated, Literal

from pydantic import AfterValidator

from tallyboard.core.kernel.fields import PLAIN, trimmed

ScopeType = Literal["file", "module", "area"]
MAX_WILDCARDS = 6

_NAMES_A_FILE = re.compile(r"[.*?]|file$|^(readme|licen[cs]e)$")  # Anything else may be a folder.


def normalise(scope: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", scope).replace("\\", "/"))


def _in_the_repository(scope: str) -> str:
    if re.match(r"/|~/|[A-Za-z]:/|\.\.(/|$)", normalise(scope)):
        raise ValueError("must be relative to the repository's root, as `src/a.py` is")
    return scope


def _has_few_wildcards(scope: str) -> str:
    """Each one adds to the time that comparing takes, and a hook cannot wait."""
    if len(re.findall(r"\*+", scope)) > MAX_WILDCARDS:
        raise ValueError(f"must have at most {MAX_WILDCARDS} wildcards. Name a folder instead")
    return re.sub(r"\*{3,}", "**", scope)


Scope = Annotated[
    str, trimmed(1, 300), PLAIN, AfterValidator(normalise), AfterValidator(_has_few_wildcards)
]
RelativeScope = Annotated[Scope, AfterValidator(_in_the_repository)]


def overlap(one: str, one_type: str, other: str, other_type: str) -> bool:
    return any(
        _meet(a, b, "**", _segments_meet) or _is_above(a, b) or _is_above(b, a)
        for a in _patterns(one, one_type)
        for b in _patterns(other, other_type)
    )


def _patterns(scope: str, scope_type: str) -> list[list[str]]:
    scope = normalise(scope).casefold()
    if scope == ".":
        return [["**"]]
    parts = scope.split("/")
    if scope_type == "file":
        return [parts if _NAMES_A_FILE.search(parts[-1]) else [*parts, "**"]]
    if scope_type == "module" and re.fullmatch(r"\w+(\.\w+)+", scope):  # As in `pkg.mod`.
        return [parts, *_patterns(scope.replace(".", "/"), "module")]
    as_a_file = [[*parts[:-1], f"{parts[-1]}.*"]] if scope_type == "module" else []
    return [[*parts, "**"], *as_a_file]


def _is_above(folder: list[str], path: list[str]) -> bool:
    """A plain path covers what is under it, though nothing said that it is a folder."""
    return folder == path[: len(folder)] and not any("*" in part for part in folder)


def _segments_meet(one: str, other: str) -> bool:
    for pattern, name in (one, other), (other, one):
        if "*" not in name and "?" not in name:
            return fnmatchcase(name, pattern.replace("[", "[[]"))
    return _meet(one, other, "*", lambda a, b: a == b or "?" in (a, b))


def _meet(
    one: Sequence[str], other: Sequence[str], any_run: str, match: Callable[[str, str], bool]
) -> bool:
    """Whether some sequence fits both patterns."""
    if any_run in one and any_run in other:  # Each one's runs can take in the other's middle.
        ends = zip(one, other, strict=False), zip(reversed(one), reversed(other), strict=False)
        return all(match(*x) for end in ends for x in takewhile(lambda x: any_run not in x, end))
    pattern, fixed = (one, other) if any_run in one else (other, one)
    i = j = 0
    again = None  # Where to go back to, so that the latest run takes in one more item.
    while j < len(fixed):
        if i < len(pattern) and pattern[i] == any_run:
            again = i, j + 1
            i += 1
        elif i < len(pattern) and match(pattern[i], fixed[j]):
            i, j = i + 1, j + 1
        elif again:
            i, j = again
        else:
            return False
    return all(item == any_run for item in pattern[i:])
