"""Wording a lesson from what was said, with no model, and finding the files that it is about."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from tallyboard.board.claims.scopes import RelativeScope
from tallyboard.core.kernel.fields import NOT_TEXT, Result
from tallyboard.core.terminal import inert

LONGEST_QUOTE, LONGEST_OUTPUT, MAX_SCOPES = 1000, 400, 20
CORRECTED, ANSWERED = "A reviewer's correction: ", "A person said: "
DONE, FAILED = "What was done: ", "What had failed: "
_A_REPORT = re.compile(f"^({CORRECTED}|{ANSWERED}|{DONE}|{FAILED})", re.MULTILINE)

_LEARNT = re.compile(
    r"^[ \t*_#>-]{0,20}(?:learnt|learned|lesson)[*_]{0,3}:[*_]{0,3}\s{0,20}(\S.*(?:\n.+)*)",
    re.I | re.M,
)
_OF_A_CHECK = re.compile(r"\b(check|test|lint|build)s?\b", re.IGNORECASE)
_CHANGED = re.compile(rb'^diff --git ("?)a/(.{1,1200}?)\1 \1b/\2\1$|^\+\+\+ b/([^\t\r\n]+)', re.M)
_IN_A_STAT = re.compile(r"^ (\S.{0,299}?) {1,80}\| {1,20}(?:\d+|Bin) ", re.MULTILINE)
_PATH = re.compile(r"(?<![\w./:-])(?:[\w.-]+/)*[\w-]{2,}(?:\.[\w-]+)*\.[A-Za-z]\w{0,4}(?![\w/(])")
_SCOPE = TypeAdapter(RelativeScope)


class Setback(Result):
    kind: Literal["rejection", "answer", "check", "failure"]
    text: str
    asked: str | None = None


def lesson_text(setbacks: list[Setback], said: str) -> str | None:
    """`said` is the agent's summary. What it says it learnt leads, or else a person's words."""
    learnt = _LEARNT.search(said)
    rest = _cut(_LEARNT.sub("", said), LONGEST_QUOTE)
    people, checks = [], []
    for each in setbacks:
        if each.kind == "rejection":
            people.append(f"{CORRECTED}{_cut(each.text, LONGEST_QUOTE)}")
        elif each.kind == "answer":
            asked = _cut(each.asked or "", LONGEST_QUOTE)
            people.append(f"{ANSWERED}{_cut(each.text, LONGEST_QUOTE)}\nThey were asked: {asked}")
        elif each.kind == "check" or learnt or _OF_A_CHECK.search(each.text.partition("\n")[0]):
            output = inert(each.text).strip()
            cut = "…" * (len(output) > LONGEST_OUTPUT)
            checks.append(f"{FAILED}{cut}{output[-LONGEST_OUTPUT:]}")
    if not (people or checks):
        return None
    own = [_cut(learnt[1], LONGEST_QUOTE)] if learnt else []
    parts = [*own, *people, *[DONE + rest] * bool(rest), *checks[:1]]
    return NOT_TEXT.sub("", "\n\n".join(dict.fromkeys(parts)))


def without_reports(text: str) -> str:
    """What a lesson claims in general. The rest only tells what happened on its own task."""
    return _A_REPORT.split(text, maxsplit=1)[0]


def _cut(text: str, most: int) -> str:
    text = inert(text).strip()
    return text if len(text) <= most else text[:most].rsplit(None, 1)[0] + "…"


def changed_files(content: bytes) -> Iterator[str]:
    """Those in a diff, or in the summary that is delivered in place of a long one."""
    for quote, name, plain in _CHANGED.findall(content):
        with suppress(ValueError):
            yield (
                name.decode("unicode_escape").encode("latin-1") if quote else name or plain
            ).decode()
    if content.startswith(b"The diff is "):
        listed = _IN_A_STAT.findall(content.decode(errors="replace"))
        yield from (name for name in listed if not name.startswith(".../"))


def scopes_of(changed: list[str], text: str) -> list[str]:
    """The files that the lesson names come first. With no diff, they are all that is known."""
    named = _PATH.findall(text)
    names = set(named)
    changed = sorted(changed, key=lambda path: not {path, path.rpartition("/")[2]} & names)
    scopes: dict[str, None] = {}
    for path in changed or named:
        with suppress(ValidationError):
            if _SCOPE.validate_python(scope := _SCOPE.validate_python(path)) == scope:
                scopes[scope] = None
    return list(scopes)[:MAX_SCOPES]
