"""Guards that a name refers to something, and offer the nearest name when it does not."""

from functools import cache

from tallyboard.core.errors import Code, TallyError, nearest
from tallyboard.core.kernel.batches import json_array
from tallyboard.core.store.guards import Guard

MAX_SUGGESTIONS = 2000
ACTIVE_MEMBERS = "FROM agent WHERE revoked_at IS NULL AND role != 'guest'"


@cache
def known(
    field: str, noun: str, column: str, source: str, code: Code = "INVALID_BODY", value: str = ""
) -> Guard:
    """The argument `field` is null, or a value of `column` in `source`, a FROM … WHERE clause.

    `value` is SQL for what to look for, where that is not the argument as it was given.
    """
    return Guard(
        f":{field} IS NULL OR EXISTS (SELECT 1 {source} AND {column} = {value or f':{field}'})",
        lambda args, names: TallyError(
            code,
            f"`{field}`: there is no {noun} `{args[field]}`.{nearest(args[field], names)}",
            {"field": field},
        ),
        detail=json_array(column, f"{source} LIMIT {MAX_SUGGESTIONS}"),
    )


def known_agent(field: str, code: Code = "INVALID_BODY") -> Guard:
    return known(field, "agent", "name", "FROM agent WHERE true", code)


def active_agent(field: str, code: Code = "INVALID_BODY") -> Guard:
    return known(field, "active agent", "name", "FROM agent WHERE revoked_at IS NULL", code)


def active_member(field: str) -> Guard:
    return known(field, "active member", "name", ACTIVE_MEMBERS)
