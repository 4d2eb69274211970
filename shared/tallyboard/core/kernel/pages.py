"""Lists, a page at a time. The cursor is the number of the last row given."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, Field

from tallyboard.core.kernel.batches import Answer, ReadBatch, json_object
from tallyboard.core.kernel.fields import KIB, MAX_INTEGER, Request, Result

MAX_PAGE_BYTES = 1024 * KIB  # Lambda escapes a reply once more, which can triple it.
MAX_COUNTED = 1000

Item = TypeVar("Item", bound=Result)
P = TypeVar("P", bound=Result)


def _cursor(text: str) -> str:
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise ValueError("must be the `next_cursor` of an earlier page")
    return text


class PageRequest(Request):
    limit: Annotated[int, Field(ge=1, le=500)] = 50
    cursor: Annotated[str, AfterValidator(_cursor)] | None = None
    """The `next_cursor` of the page before."""


class Page(Result, Generic[Item]):
    items: list[Item]
    next_cursor: str | None


class Counted(Result):
    count: int
    """It stops at 1,000."""


def count_of(source: str) -> str:
    """SQL for how many rows a FROM clause has, at a cost that does not grow with them."""
    return f"(SELECT count(*) FROM (SELECT 1 {source} LIMIT {MAX_COUNTED}))"


def counted(source: str) -> Answer[Counted]:
    return Answer(Counted, json_object(count=count_of(source)))


def beyond_cursor(number: str, newest_first: bool = True) -> str:
    """The end of a WHERE clause, and the ORDER BY and LIMIT, that pick one page's rows."""
    comparison, order = ("<", "DESC") if newest_first else (">", "ASC")
    return f"{number} {comparison} :cursor ORDER BY {number} {order} LIMIT :limit + 1"


def page(
    batch: ReadBatch,
    request: PageRequest,
    model: type[P],
    rows: str,
    newest_first: bool = True,
    **extra: Any,
) -> Answer[P]:
    """Answer with a page of `rows`: a SELECT of `number` and `item` that uses `beyond_cursor`."""
    start = MAX_INTEGER if newest_first else 0
    batch.bind(limit=request.limit, cursor=int(request.cursor or start))

    def cut(found: list[tuple[int, Any]]) -> dict[str, Any]:
        found.sort(key=lambda row: row[0], reverse=newest_first)
        kept = [row for row in found if row[1] is not None][: request.limit]
        next_cursor = str(kept[-1][0]) if len(kept) < len(found) else None
        return {"items": [item for _, item in kept], "next_cursor": next_cursor, **extra}

    # Rows past the size limit come without their item, to show that there are more.
    # `rows` comes first, since SQLite's parser cannot go very deep.
    sql = f"""(
        WITH found AS MATERIALIZED ({rows})
        SELECT json_group_array(json_array(
            number, iif(total <= {MAX_PAGE_BYTES} OR total = size, json(item), NULL)
        ))
        FROM (
            SELECT *, sum(size) OVER (ORDER BY number {"DESC" if newest_first else "ASC"}) AS total
            FROM (SELECT number, item, length(CAST(item AS BLOB)) AS size FROM found)
        )
    )"""
    return Answer(model, sql, cut)
