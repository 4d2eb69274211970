"""The event feed as a long poll, and as server-sent events.

A stream ends after `wait` seconds, and a client resumes it with `Last-Event-ID`. Where responses
are buffered, as on Lambda, it also ends as soon as it has something to send.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from flask import Request, Response

from tallyboard.api.web.calls import read_call
from tallyboard.api.web.pauses import BUFFERED, PAUSED, Pause
from tallyboard.api.web.responses import INERT
from tallyboard.board.events.waiting import Parked
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.board import Board
from tallyboard.core.kernel.calls import Call, Reply
from tallyboard.core.kernel.operation import Operation
from tallyboard.core.kernel.validation import validate

PARKED = "tallyboard.parked"
DEFAULT_SECONDS = 25
RETRY_MILLISECONDS = 100


def resumable(
    board: Board, operation: Operation[Any, Any], call: Call, request: Request
) -> Reply[Any] | None:
    """None if the server is to wait, and then ask again."""
    if earlier := request.environ.get(PARKED):
        rest = earlier.rest() | ({} if call.may_park else {"wait": 0})  # The server is ending.
        call = replace(call, data={**call.data, **rest})
    try:
        return board.call(operation, call)
    except Parked as parked:
        request.environ[PARKED] = parked.with_traceback(None)
        request.environ[PAUSED] = Pause.of(parked.waiting, parked.seconds)
        return None


def stream(
    board: Board, operation: Operation[Any, Any], request: Request, base_url: str
) -> Response:
    call = read_call(request, operation, base_url)
    data = {"wait": DEFAULT_SECONDS, **call.data}
    if last_id := request.headers.get("Last-Event-ID", "").strip():
        data |= {"cursor": last_id, "since_ack": False}  # It repeats its first URL as well.
    buffered, started = request.environ.get(BUFFERED), time.monotonic()

    def read(**changes: Any) -> Any:
        return board.call(operation, replace(call, data=data | changes)).result

    try:
        seconds = validate(operation.request, data, True, call.ignore_unknown).wait
    except TallyError:
        read()  # Which refuses it in the usual order, where a bad key comes first.
        raise
    # Read before the response starts, so that a refusal has its status.
    first = read(wait=seconds if buffered else 0)

    def messages() -> Iterator[str | Pause]:
        page, cursor = first, first.next_cursor
        yield f"retry: {RETRY_MILLISECONDS}\n\n"
        while True:
            left = max(started + seconds - time.monotonic(), 0)
            if page:
                events = (f"id: {x.sequence}\ndata: {x.model_dump_json()}\n\n" for x in page.items)
                # An id with no data moves the client's cursor past what does not concern it.
                yield "".join([*events, f"id: {(cursor := page.next_cursor)}\n\n"])
                if buffered or not left:
                    return
            try:
                page = read(cursor=cursor, wait=left)
            except Parked as parked:
                yield Pause.of(parked.waiting, parked.seconds)
                page, cursor = None, parked.rest()["cursor"]
            except TallyError as error:
                yield f": {error.code}\nretry: {(error.retry_after or 1) * 1000}\n\n"
                return

    headers = (*INERT, ("X-Accel-Buffering", "no"))
    return Response(
        cast(Any, messages()), 200, headers, content_type="text/event-stream; charset=utf-8"
    )
