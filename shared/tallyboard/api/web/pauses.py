"""How the app has a server wait for an event, with no thread held meanwhile."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Self

BUFFERED = "tallyboard.buffered"
"""The WSGI variable by which a platform says that nothing is sent until the response ends."""
CAN_PAUSE = "tallyboard.can_pause"
"""The WSGI variable by which a server says that it understands `Pause`."""
PAUSED = "tallyboard.paused"
"""Set by the app to a `Pause`: the server drops the answer, waits, and calls the app again."""

Waiting = Callable[[Callable[[], None]], AbstractContextManager[object]]
"""Is given a function to call when the wait is over."""


class Pause(bytes):
    """It is an empty chunk, so a stream can yield one."""

    waiting: Waiting
    seconds: float

    @classmethod
    def of(cls, waiting: Waiting, seconds: float) -> Self:
        pause = cls()
        pause.waiting, pause.seconds = waiting, seconds
        return pause
