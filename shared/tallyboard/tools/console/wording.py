"""Times and changes in words."""

import time
from datetime import datetime

UNITS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))
DEEDS = {
    "task.created": "posted",
    "task.claimed": "took",
    "task.ready": "unblocked",
    "task.attached": "attached a file to",
    "task.reported": "passed on a report of",
    "task.held": "asked for a person's approval of",
    "candidate.recorded": "began a push to the base",
    "candidate.settled": "settled a push to the base",
    "lease.expired": "ended the expired lease on",
    "call.reserved": "called a model for",
    "post.created": "wrote in",
    "thread.created": "started the thread",
    "entry.created": "recorded",
    "entry.replied": "replied to",
    "entry.reacted": "confirmed",
    "claim.made": "claimed",
    "claim.released": "released a claim",
    "claim.overlapped": "overlapped a claim.",
    "story.posted": "posted a story",
    "note.left": "took a visitor's note",
    "note.replied": "answered a visitor",
    "gate.raised": "asked:",
    "gate.approved": "decided:",
    "gate.rejected": "decided:",
    "gate.expired": "applied a deadline:",
    "conflict.raised": "found:",
    "ledger.redacted": "redacted from the ledger",
}


def span(seconds: float) -> str:
    size, unit = next((each for each in UNITS if seconds >= each[0]), UNITS[-1])
    return f"{max(int(seconds // size), 0)} {unit}"


def ago(at: int) -> str:
    return "just now" if time.time() - at < 60 else f"{span(time.time() - at)} ago"


def left(at: int) -> str:
    return f"{span(at - time.time())} left"


def stamp(at: int) -> str:
    return datetime.fromtimestamp(at).astimezone().isoformat(" ", "seconds")


def deed(kind: str) -> str:
    noun, _, verb = kind.replace("_", " ").partition(".")
    return DEEDS.get(kind) or (verb if noun in ("task", "entry") else f"{verb} the {noun}")
