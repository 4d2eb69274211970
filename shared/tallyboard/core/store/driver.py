"""What the store needs from a database."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

Rows = list[tuple[Any, ...]]


class Statement(NamedTuple):
    sql: str
    args: dict[str, Any]
    skips: int = 0
    """If it gives no row, so many of the statements after it are left out."""


class StatementFailed(Exception):
    """The database refused a statement and rolled the batch back."""


class NoAnswer(Exception):
    """No usable reply came, so a write may or may not have been committed.

    The message is shown to callers: it must not hold the database's address or token.
    """


class Driver(Protocol):
    loses_replies: bool
    """Whether a batch can be committed without the caller learning of it."""
    has_vectors: bool
    """Whether SQL has libSQL's vector functions. If not, it has `vectors.nearest`."""

    def execute(self, statements: Sequence[Statement], write: bool, timeout: float) -> list[Rows]:
        """Run the statements as one transaction, in one round trip."""

    def close(self) -> None: ...
