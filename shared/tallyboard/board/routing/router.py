"""Scoring a request against the roster."""

from collections import Counter, defaultdict
from typing import Annotated

from tallyboard.board.prose.profiles import ProfileName
from tallyboard.board.routing.frames import Frame, frame
from tallyboard.board.routing.roster import Lane, Roster, load_roster, stems
from tallyboard.core.kernel.batches import Answer, ReadBatch
from tallyboard.core.kernel.fields import PLAIN, Request, Result, trimmed
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation

LEAST_SCORE = 2
LEAST_LEAD = 1
LONGEST_PHRASE = 6
CANDIDATES = 3


class RouteText(Request):
    text: Annotated[str, trimmed(1, 50_000), PLAIN]


class Candidate(Result):
    lane: str
    score: int
    matched: list[str]


class Route(Result):
    decided: str | None
    """The lane, or null if the router is unsure."""
    confidence: float
    """The leader's share of the evidence. It is no probability."""
    needs_escalation: bool
    candidates: list[Candidate]
    frame: Frame


def route(text: str, roster: Roster, profile: ProfileName | None = None) -> Route:
    words, scores = stems(text), Counter[str]()
    matched: dict[str, list[str]] = defaultdict(list)
    covered = 0
    for start in range(len(words)):
        # The longest phrase wins, so that "unit test" does not also count as "test".
        for end in range(min(start + LONGEST_PHRASE, len(words)), max(start, covered), -1):
            if lanes := roster.cues.get(words[start:end]):
                covered, phrase = end, " ".join(words[start:end])
                for name, weight in lanes.items():
                    if phrase not in matched[name]:
                        scores[name] += weight
                        matched[name].append(phrase)
                break
    ranked = scores.most_common(CANDIDATES)
    first, second, *_ = [score for _, score in ranked] + [0, 0]
    decided = ranked[0][0] if first >= LEAST_SCORE and first - second >= LEAST_LEAD else None
    return Route(
        decided=decided,
        confidence=round(first / (first + second + 1), 2),
        needs_escalation=decided is None,
        candidates=[Candidate(lane=x, score=score, matched=matched[x][:10]) for x, score in ranked],
        frame=frame(text, decided, roster.lanes[decided] if decided else Lane(), profile),
    )


@operation("POST /v1/route", role=Role.MEMBER)
def route_text(batch: ReadBatch, request: RouteText) -> Answer[Route]:
    """Choose a lane and a frame for a request from the board's roster, or abstain."""
    return Answer(Route, "'{}'", lambda _: route(request.text, load_roster(batch.settings)))
