"""Deriving an edit's and a record's fields from those that a thing is created with."""

from functools import reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import Field

from tallyboard.core.kernel.fields import Request, unset

Fields = dict[str, Any]
"""As `pydantic.create_model` takes them."""


def for_editing(model: type[Request]) -> Fields:
    """Each may be left out. One whose default is null may be set to null."""
    return {
        name: (
            Annotated[field.rebuild_annotation(), Field(description=field.description)],
            None if field.default is None else unset(),
        )
        for name, field in model.model_fields.items()
    }


def for_showing(model: type[Request]) -> Fields:
    """Without their limits. Defaults stay, for an answer that was stored before a field existed."""
    return {
        name: (
            _bare(field.annotation),
            Field(default_factory=field.default_factory)
            if field.default_factory
            else field.default,
        )
        for name, field in model.model_fields.items()
    }


def _bare(annotation: Any) -> Any:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _bare(parts[0])
    if origin in (Union, UnionType):
        return reduce(or_, map(_bare, parts))
    return origin[tuple(map(_bare, parts))] if origin in (list, dict) else annotation
