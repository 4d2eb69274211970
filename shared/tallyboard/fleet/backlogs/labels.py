"""What an issue's labels say of it, in their usual spellings."""

import re
from collections.abc import Iterator

from tallyboard.fleet.backlogs.backlog import Issue

LEVELS = (
    "critical, urgent, blocker, highest, very high, critical urgent",
    "high, important, major, important soon",
    "medium, normal, moderate, mid, important longterm",
    "low, minor, backlog",
    "lowest, very low, trivial, awaiting more evidence",
)
PRIORITIES = {name: level for level, names in enumerate(LEVELS) for name in names.split(", ")}
SAY_PRIORITY = ("priority", "prio", "pri")
PUT_OFF = ("blocked", "on hold", "deferred", "postponed")
NOT_DONE = ("wontfix", "won t fix", "wont fix", "duplicate", "invalid", "not planned")
PREFIXES = ("status", "state", "type", "kind", "reviewed", "resolution")


def _words(label: str) -> list[str]:
    """Without emoji, written as such or as `:fire:`."""
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<!\w):[a-z_]+:", " ", label.lower()))


def _meaning(label: str) -> str:
    words = _words(label)
    return " ".join(words[1:] if words[1:] and words[0] in PREFIXES else words)


def priority_of(label: str) -> int | None:
    words = _words(label)
    rest = [word for word in words if word not in (*SAY_PRIORITY, "p")]
    if rest == words:
        return 0 if words in (["critical"], ["urgent"]) else None
    if rest[:1] and rest[0] in tuple("01234") and (words[0] != rest[0] or "p" not in words):
        return int(rest[0])
    return PRIORITIES.get(" ".join(rest))


def read_labels(issue: Issue) -> Iterator[str]:
    """Sets what they say. Yields each that names a priority which it cannot read."""
    priorities = {label: priority_of(label) for label in issue.labels}
    issue.priority = min((x for x in priorities.values() if x is not None), default=2)
    for label, priority in priorities.items():
        meaning = _meaning(label)
        issue.epic |= meaning == "epic"
        if meaning in PUT_OFF:
            issue.park(f"it has the label `{label}`")
        elif priority is None and set(_words(label)) & set(SAY_PRIORITY):
            yield f"{issue.id}'s label `{label[:100]}`, whose priority is not known"


def says_not_done(labels: list[str]) -> bool:
    """For a closed issue whose tracker gives no reason."""
    return any(_meaning(label) in NOT_DONE for label in labels)
