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
_RISKY = r"prod|production|delete|drop|wipe|destroy|credentials?|payments?|irreversible|outage"
_FOR_LEADERS = r"executives?|execs?|ceo|cto|cfo|leadership|stakeholders?|investors?|the board"
_POSTURES = {
    "act": "Do the work, and say what you did not check.",
    "advise": "Change nothing. Recommend, and say how sure you are.",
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


def frame(text: str, name: str | None, lane: Lane, profile: ProfileName | None = None) -> Frame:
    def says(pattern: str) -> re.Match[str] | None:
        return re.search(rf"\b(?:{pattern})\b", text, re.IGNORECASE)

    found = [(match.start(), intent) for intent, x in _INTENTS.items() if (match := says(x))]
    intent: Intent = min(found)[1] if found else "build"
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
