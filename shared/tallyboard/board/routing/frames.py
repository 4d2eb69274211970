"""The frame of a request: how to take it, and how to answer it."""

import re
from typing import Literal

from tallyboard.board.prose.profiles import PROFILES, ProfileName
from tallyboard.board.routing.roster import Lane, Tier
from tallyboard.core.kernel.fields import Description, Request, Result, Word

Intent = Literal["fix", "review", "summarise", "explain", "research", "plan", "write", "build"]
Posture = Literal["act", "advise", "careful"]

_INTENTS: dict[Intent, str] = {
    "summarise": r"summar\w+|tl;?dr|recap|condense|distill?|boil",
    "review": r"review|audit|critique|assess|look over|check",
    "fix": r"fix|debug|repair|broken|crash\w*|fail\w*|bug|outage|down",
    "explain": r"explain|teach|why|what is|what are|how does|understand",
    "research": r"research|investigate|compare|survey|find|look up",
    "plan": r"plan|roadmap|prioriti[sz]e|design|should",
    "write": r"rewrite|draft|document|translate|reword",
}
_ADVISORY = ("review", "summarise", "explain", "research", "plan")
_CHANGES: dict[Intent, str] = {
    "fix": r"fix|debug|repair|patch|resolve|correct",
    "write": _INTENTS["write"],
    "build": r"""add|apply|build|bump|change|commit|convert|create|delete|deploy|disable|drop|edit
        |enable|implement|install|make|merge|migrate|move|optimi[sz]e|port|refactor|remove|rename
        |replace|revert|set|ship|update|upgrade|wipe|write""",
}
# A verb that opens a clause is an order. Elsewhere it may be a noun, as in "review the fix".
_CLAUSE_START = r"(?:^|\n|[.!?;:,*-]\ |\b(?:and|then|also|please|(?:can|could|would)\ you)\b)\ *"
_ADVICE = r"\ (?:me\ )?an?\ (?:summary|recap|review|critique|comparison|plan|roadmap)\b"
_RISKY = r"prod|production|delete|drop|wipe|destroy|credentials?|payments?|irreversible|outage"
_FOR_LEADERS = r"executives?|execs?|ceo|cto|cfo|leadership|stakeholders?|investors?|the board"
# A frame is guessed from a few words, so none of these may forbid what the request asks for.
_POSTURES: dict[Posture, str] = {
    "act": "Do the work, and say what you did not check.",
    "advise": "Do all that is asked. Where you recommend something, say how sure you are.",
    "careful": "Name anything irreversible before it is done, and how to go back.",
}


class Frame(Result):
    lane: str | None
    domain: str
    intent: Intent
    posture: Posture
    profile: ProfileName
    tier: Tier
    contract: str
    """How the answer is to be written."""


class GivenFrame(Request):
    lane: Word | None
    domain: Word
    intent: Intent
    posture: Posture
    profile: ProfileName
    tier: Tier
    contract: Description


def _intent(text: str) -> Intent:
    """The first change that the text orders, or else the first intent that it mentions."""
    orders = {name: rf"{_CLAUSE_START}(?:{x})\b(?!{_ADVICE})" for name, x in _CHANGES.items()}
    mentions = {name: rf"\b(?:{x})\b" for name, x in _INTENTS.items()}
    for patterns, flags in (orders, re.IGNORECASE | re.VERBOSE), (mentions, re.IGNORECASE):
        found = [
            (m.start(), name) for name, x in patterns.items() if (m := re.search(x, text, flags))
        ]
        if found:
            return min(found)[1]
    return "build"


def frame(text: str, name: str | None, lane: Lane, profile: ProfileName | None = None) -> Frame:
    def says(pattern: str) -> re.Match[str] | None:
        return re.search(rf"\b(?:{pattern})\b", text, re.IGNORECASE)

    intent = _intent(text)
    posture: Posture = "advise" if intent in _ADVISORY else "careful" if says(_RISKY) else "act"
    profile = profile or ("executive" if says(_FOR_LEADERS) else lane.profile)
    return Frame(
        lane=name,
        domain=lane.domain,
        intent=intent,
        posture=posture,
        profile=profile,
        tier=lane.tier,
        contract=f"{PROFILES[profile].contract} {_POSTURES[posture]}",
    )
