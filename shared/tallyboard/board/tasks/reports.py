"""What a worker reports of an attempt. The board records it, and can check none of it."""

from typing import Annotated

from pydantic import Field

from tallyboard.core.kernel.fields import MAX_INTEGER, Description, Request, Sha256, to_json

Tokens = Annotated[int, Field(ge=0, le=MAX_INTEGER)]


class CheckRun(Request):
    command: Description
    exit_code: Annotated[int, Field(ge=-255, le=255)]
    log_sha256: Sha256


class Spent(Request):
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    cost_usd: Annotated[float, Field(ge=0, le=1_000_000)] | None = None


def stored(report: CheckRun | Spent | None) -> str | None:
    return None if report is None else to_json(report.model_dump())
