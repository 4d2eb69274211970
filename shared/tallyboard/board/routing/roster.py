"""The roster: the lanes, and the words that point to each."""

import re
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import Field

from tallyboard.board.prose.profiles import ProfileName
from tallyboard.core.kernel.fields import Line, Request, Word
from tallyboard.core.kernel.files import read_toml
from tallyboard.core.settings import Settings

Tier = Literal["cheap", "capable", "frontier"]
TIERS: tuple[Tier, ...] = get_args(Tier)
DEFAULT = Path(__file__).with_name("roster.toml")
STRONG, WEAK = 3, 1

Phrase = tuple[str, ...]
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ings?|ies|ied|e[sd]|ys|(?<!s)s|[ey])$")


class Lane(Request):
    tier: Tier = "capable"
    domain: Word = "general"
    profile: ProfileName = "engineer"
    strong: list[Line] = Field(default_factory=list)
    """Words or phrases that all but settle it. One string can hold several, between commas."""
    weak: list[Line] = Field(default_factory=list)


class Roster(Request):
    lanes: Annotated[dict[Word, Lane], Field(min_length=1, max_length=500)]

    @cached_property
    def cues(self) -> dict[Phrase, dict[str, int]]:
        """Each phrase's weight for each lane that lists it."""
        found: dict[Phrase, dict[str, int]] = {}
        for name, lane in self.lanes.items():
            for weight, listed in (WEAK, lane.weak), (STRONG, lane.strong):
                for phrase in filter(None, map(stems, ",".join(listed).split(","))):
                    found.setdefault(phrase, {})[name] = weight
        return found


def stems(text: str) -> Phrase:
    words = re.findall(r"\w+[+#]*", text.casefold().replace("’", "'").replace("'s ", " "))  # noqa: RUF001
    cut = (_ENDING.sub("", word.replace("iz", "is")) for word in words)
    return tuple(re.sub(r"(?<=\w\w)([b-df-hj-np-tv-z])\1$", r"\1", word) for word in cut)


def load_roster(settings: Settings, path: Path | None = None) -> Roster:
    own = settings.home / "roster.toml"
    path = path or settings.roster or (own if own.exists() else DEFAULT)
    return _load(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=4)
def _load(path: Path, modified: int) -> Roster:
    return read_toml(path, Roster)
