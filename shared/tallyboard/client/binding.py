"""What joins a client's methods to their operations, and a client to its connection."""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tallyboard.client.connection import Connection
from tallyboard.client.loading import operation_named


class Connected:
    _connection: Connection


C = TypeVar("C", bound=Connected)
F = TypeVar("F", bound=Callable[..., Any])


def connection_of(client: Connected) -> Connection:
    """For the project's own code. It is a function so that `Client` gains no public name."""
    return client._connection


def with_connection(client: C, connection: Connection) -> C:
    """A view of `client` that calls through `connection`."""
    view = copy.copy(client)
    view._connection = connection
    return view


def calls(declared: F) -> F:
    """Make a method that has only a signature call the operation of the same name.

    Python does not apply that signature. So only the keywords that were passed are sent, and a
    missing or unknown one is refused as it is on every other surface, with a `TallyError`.
    """

    @functools.wraps(declared)
    def method(self: Connected, /, *args: object, **fields: Any) -> Any:
        operation = operation_named(declared.__name__)
        if args:
            names = ", ".join(operation.request.model_fields)
            raise TypeError(f"{operation.name}() takes keywords only: {names}")
        return self._connection.call(operation, fields)

    return cast(F, method)
