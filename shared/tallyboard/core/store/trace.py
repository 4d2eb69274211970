"""What a request's batches have shown so far, for its log line."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Trace:
    round_trips: int = 0
    agent: str | None = None

    def note_agent(self, name: str | None) -> None:
        self.agent = self.agent or name or None


_current: ContextVar[Trace] = ContextVar("trace")


def start() -> Trace:
    _current.set(trace := Trace())
    return trace


def join(trace: Trace) -> None:
    """Count this thread's batches in another's trace."""
    _current.set(trace)


def current() -> Trace:
    return _current.get(None) or start()
