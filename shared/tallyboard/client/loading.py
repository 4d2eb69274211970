"""Loading one operation. Loading them all would be half of a short command's time."""

from functools import cache
from importlib import import_module
from typing import Any

from tallyboard.client.index import MODULE_BY_NAME, NAME_BY_ROUTE
from tallyboard.core.kernel.operation import Operation


@cache
def operation_named(name: str) -> Operation[Any, Any]:
    found: Operation[Any, Any] = getattr(import_module(MODULE_BY_NAME[name]), name)
    return found


def operation_at(route: str) -> Operation[Any, Any]:
    """`route` is as it was declared: "POST /v1/tasks/{task}/claim"."""
    return operation_named(NAME_BY_ROUTE[route])
