"""What the client needs from a way to reach a board."""

from typing import Any, Protocol, TypeVar

from tallyboard.core.kernel.fields import Result
from tallyboard.core.kernel.operation import Operation

R = TypeVar("R", bound=Result)


class Transport(Protocol):
    @property
    def key(self) -> str | None: ...

    def send(
        self, operation: Operation[Any, R], data: dict[str, Any], idempotency_key: str | None
    ) -> R: ...

    def with_key(self, key: str) -> "Transport":
        """The same connection, for another agent."""

    def close(self) -> None: ...
