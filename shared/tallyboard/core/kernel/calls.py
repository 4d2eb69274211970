"""A request on its way to an operation, and the reply on its way back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from tallyboard.core.kernel.fields import Result

R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Call:
    """A request as a surface received it."""

    data: Mapping[str, Any] = field(default_factory=dict)
    key: str | None = field(default=None, repr=False)
    idempotency_key: str | None = None
    address: str = "local"
    base_url: str = ""
    from_text: bool = False
    ignore_unknown: bool = False
    passive: bool = False
    """A HEAD or a prefetch: nobody has asked for anything to be written."""
    may_park: bool = False
    """An operation that would wait raises `Parked`, and the surface does the waiting."""
    is_billed_by_time: bool = False


@dataclass(frozen=True)
class Reply(Generic[R]):
    result: R
    replayed: bool = False
