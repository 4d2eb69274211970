"""Fitting sections of lines into a budget of tokens, and saying what was left out."""

from itertools import count
from typing import Annotated, NamedTuple

from pydantic import Field

from tallyboard.board.memory.scoped import EntryOrigin
from tallyboard.core.kernel.fields import Result
from tallyboard.core.kernel.tokens import estimate_tokens
from tallyboard.core.terminal import one_line

MaxTokens = Annotated[int, Field(ge=50, le=20_000)]


class Briefing(Result):
    text: str
    omitted: int
    """How many lines did not fit. The text says which kinds."""
    empty: bool = False
    """There is nothing to tell, and the text says only that."""
    origins: list[EntryOrigin] = Field(default_factory=list)
    """Of a context's entries, if they were asked for."""


class Section(NamedTuple):
    name: str
    lines: list[str]
    total: int = 0
    """How many there are, if that is more than were read."""


def fit(opening: str, sections: list[Section], max_tokens: int) -> Briefing:
    """Sections take turns to add a line, so that a long one cannot push the others out."""
    shown = [0] * len(sections)
    best = _render(opening, sections, shown)
    if _cost(best) > max_tokens:
        return Briefing(text="Nothing fits. Raise max_tokens.", omitted=best.omitted)
    for turn in count():
        waiting = [n for n, each in enumerate(sections) if shown[n] == turn < len(each.lines)]
        if not waiting:
            break
        for number in waiting:
            shown[number] += 1
            if _cost(larger := _render(opening, sections, shown)) <= max_tokens:
                best = larger
            else:
                shown[number] -= 1
    return best


def _cost(briefing: Briefing) -> int:
    return estimate_tokens(briefing.model_dump_json())


def _render(opening: str, sections: list[Section], shown: list[int]) -> Briefing:
    lines, left_out = [opening] if opening else [], {}
    for section, number in zip(sections, shown, strict=True):
        if number:
            # Each on one line after a dash, so that an agent's text cannot pass for a heading.
            lines += [f"{section.name}:", *(f"- {one_line(x)}" for x in section.lines[:number])]
        if missing := max(section.total, len(section.lines)) - number:
            left_out[section.name.lower()] = missing
    if left_out:
        lines.append("Left out: " + ", ".join(f"{n} {name}" for name, n in left_out.items()))
    return Briefing(text="\n".join(lines), omitted=sum(left_out.values()))
