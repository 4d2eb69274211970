"""What an item of a checklist says besides its text: what it waits for, and who reviews it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from tallyboard.board.tasks.fields import Review
from tallyboard.fleet.backlogs.backlog import Backlog, Issue, markdown_lines

PRIORITY = re.compile(r"^[Pp]([0-4]):\s|[(\[][Pp]([0-4])[)\]]")
BULLET = r"(?:[-*+•\u2013—]|\d{1,9}[.)])"
REVIEWS: dict[str, Review] = {
    **dict.fromkeys(("auto", "no", "none"), "auto"),
    **dict.fromkeys(("required", "yes", "human"), "required"),
}

_WAITS = r"depends[ _-]on|blocked[ _-]by"
_LINE = re.compile(
    rf"(?:{BULLET}\s+)?[*_]{{0,2}}(?:({_WAITS})|review)[*_]{{0,2}}\s?:[*_]{{0,2}}(.*)", re.I
)
_IN_A_TITLE = re.compile(rf"\((?:({_WAITS}):?|review:)((?:[^()]|\([^()]*\))*)\)", re.I)
_LISTED = re.compile(rf"{BULLET}\s+(.*)")
_MARKS = re.compile(r"[*_`\"'“”\u2018\u2019]")
_NOTHING = ("", "-", "none", "nothing", "n/a")


@dataclass
class Fields:
    title: str
    body: str = ""
    waits_for: list[str] = field(default_factory=list)
    """As written. Each is one title, or several."""
    review: Review | None = None

    def take(self, is_a_link: bool, value: str) -> bool:
        """False if the text says more than the field does. To ask for any review requires one."""
        if is_a_link:
            self.waits_for += [value.strip()] * (_key(value) not in _NOTHING)
        elif self.review != "required":
            self.review = REVIEWS.get(_key(value), "required")
        return is_a_link or _key(value) in REVIEWS


def fields_of(title: str, body: str) -> Fields:
    """The title and the body are left without them."""
    found, kept = Fields(title), []
    bare = _IN_A_TITLE.sub(lambda x: "" if found.take(bool(x[1]), x[2]) else x[0], title)
    list_indent = None  # Of a `Depends on:` whose titles are the bullets below it.
    for line, fenced in markdown_lines(body):
        indent = len(line) - len(line.lstrip())
        if not fenced and (said := _LINE.fullmatch(line.strip())):
            is_a_bullet = bool(_LISTED.match(line.strip()))
            list_indent = indent + is_a_bullet if said[1] and not said[2].strip() else None
            kept += [line] * (not found.take(bool(said[1]), said[2]))
        elif list_indent is not None and not line.strip():
            kept.append(line)
        elif (
            list_indent is not None and indent >= list_indent and (x := _LISTED.match(line.strip()))
        ):
            found.take(True, x[1])
        else:
            list_indent = None
            kept.append(line)
    found.title, found.body = bare.strip() or title, "\n".join(kept).strip()
    return found


def _key(title: str) -> str:
    return " ".join(_MARKS.sub("", PRIORITY.sub("", title.strip())).casefold().split()).rstrip(".")


def _others(items: list[Issue], issue: Issue) -> list[Issue]:
    """Enough of them to tell one from several."""
    return [each for each in items[:3] if each is not issue]


class Titles:
    """Finds the items that an item names. One that cannot be sure of them is a draft."""

    def __init__(self, backlog: Backlog) -> None:
        self._items: dict[str, list[Issue]] = defaultdict(list)
        self._in_a_group: dict[tuple[str, ...], list[Issue]] = defaultdict(list)
        for issue in backlog.issues.values():
            self._items[_key(issue.title)].append(issue)
            self._in_a_group[_key(issue.title), *issue.parents].append(issue)

    def link(self, issue: Issue, written: str) -> None:
        for title in self._split(written, (";", ",", r"(?:^|\s)(?:and|&)\s")):
            near = self._in_a_group.get((_key(title), *issue.parents), [])
            named = _others(near, issue) or _others(self._items.get(_key(title), []), issue)
            if len(named) == 1:
                issue.depends_on.append(named[0].id)
            else:
                how_many = "several items have" if named else "no other item has"
                issue.park(f"it depends on “{title.strip()[:100]}”, and {how_many} that title")
                issue.extras.setdefault("unknown_dependencies", []).append(title.strip())

    def _split(self, written: str, separators: tuple[str, ...]) -> list[str]:
        """A title can hold a separator itself."""
        if not separators or _key(written) in self._items:
            return [written]
        parts = (x for x in re.split(separators[0], written) if _key(x))
        return [title for part in parts for title in self._split(part, separators[1:])]
