"""Counting the tasks that `tally task list` leaves out."""

from typing import Any

from tallyboard.board.tasks.models import UNFINISHED
from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.pages import MAX_COUNTED


def total(client: Client, filters: dict[str, Any]) -> str | None:
    """How many tasks match, if the board can count them."""
    count = _count(client, filters)
    return _figure(count, count >= MAX_COUNTED) if count else None


def notes(client: Client, filters: dict[str, Any], is_project_inferred: bool) -> list[str]:
    """A line for each filter that nobody typed, if it hides unfinished tasks."""
    # With either of these filters, the board's default status hides nothing.
    is_whole = filters.get("to_review") or "claimed_by" in filters
    status = filters.get("status", "all" if is_whole else "open")
    wanted = [each for each in UNFINISHED if filters.get("status", "all") in ("all", each)]
    hidden, elsewhere, is_capped = [], 0, False
    for each in wanted:
        is_hidden = status not in ("all", each)
        if not (is_hidden or is_project_inferred):
            continue
        here = _count(client, filters | {"status": each})
        if here and is_hidden:
            hidden.append(f"{_figure(here, here >= MAX_COUNTED)} {each}")
        if is_project_inferred:
            everywhere = _count(client, filters | {"status": each, "project": None})
            elsewhere += max(everywhere - here, 0)
            is_capped |= everywhere >= MAX_COUNTED
    lines = [f"Not listed: {', '.join(hidden)}. Use --status all."] if hidden else []
    if elsewhere:
        outside = f"{_figure(elsewhere, is_capped)} unfinished outside {filters['project']}"
        lines.append(f"Not listed: {outside}. Use --all-projects.")
    return lines


def _count(client: Client, filters: dict[str, Any]) -> int:
    fields = {name: x for name, x in filters.items() if name != "sort" and x is not None}
    try:
        return client.count_tasks(**fields).count
    except TallyError as error:
        # The project may have nothing yet, and a board of an earlier release cannot count.
        if error.code not in ("NOT_FOUND", "INVALID_BODY"):
            raise
        return 0


def _figure(count: int, is_capped: bool) -> str:
    return f"at least {count:,}" if is_capped else f"{count:,}"
