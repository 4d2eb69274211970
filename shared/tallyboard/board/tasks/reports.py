"""What a worker reports of an attempt. The board records it, and can check none of it."""

from typing import Annotated, Self

from pydantic import Field

from tallyboard.core.kernel.fields import MAX_INTEGER, Description, Request, Sha256, to_json

MAX_DOLLARS = 1_000_000

Tokens = Annotated[int, Field(ge=0, le=MAX_INTEGER)]


class CheckRun(Request):
    command: Description
    exit_code: Annotated[int, Field(ge=-255, le=255)]
    log_sha256: Sha256


class Spent(Request):
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    cost_usd: Annotated[float, Field(ge=0, le=MAX_DOLLARS)] | None = None

    @classmethod
    def within_limits(cls, **figures: float | None) -> Self:
        """From another program's figures, which may be absurd."""
        most = {"cost_usd": MAX_DOLLARS}
        known = {name: x for name, x in figures.items() if x is not None}
        return cls.model_validate(
            {name: max(min(x, most.get(name, MAX_INTEGER)), 0) for name, x in known.items()}
        )

    def plus(self, more: "Spent") -> Self:
        """A figure stays unknown only if neither has it."""
        pairs = {name: (x, getattr(more, name)) for name, x in self}
        return self.within_limits(
            **{name: sum(filter(None, x)) for name, x in pairs.items() if x != (None, None)}
        )


def stored(report: CheckRun | Spent | None) -> str | None:
    return None if report is None else to_json(report.model_dump())
