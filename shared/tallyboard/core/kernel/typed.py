"""Reading values as people type them into a file: `"2"` or `2`, `Auto` or `auto`, null or nothing.

What fits no reading is left as it is, so that validating names it.
"""

import re
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

_NUMBER = re.compile(r"\s*[+-]?([0-9]{1,16}(\.[0-9]{0,20})?|\.[0-9]{1,20})\s*")


def as_meant(value: Any, wanted: Any) -> Any:
    """`wanted` is a model, or the type of one of its fields."""
    origin, inner = get_origin(wanted), get_args(wanted)
    if origin is Annotated:
        return as_meant(value, inner[0])
    if origin in (Union, UnionType):
        kinds = [each for each in inner if each is not type(None)]
        return as_meant(value, kinds[0]) if len(kinds) == 1 else value
    if origin is list and isinstance(value, list):
        return [as_meant(each, inner[0]) for each in value]
    if origin is Literal and isinstance(value, str):
        return folded if (folded := value.strip().lower()) in inner else value
    if isinstance(value, dict) and isinstance(wanted, type) and issubclass(wanted, BaseModel):
        fields = wanted.model_fields
        return {
            name: as_meant(given, fields[name].annotation) if name in fields else given
            for name, given in value.items()
            if given is not None or name not in fields
        }
    return _scalar(value, wanted)


def _scalar(value: Any, wanted: Any) -> Any:
    if wanted is str and type(value) is int:  # Not a fraction, since 1.10 has become 1.1 by now.
        return str(value)
    if wanted is bool and isinstance(value, str):
        return {"true": True, "false": False}.get(value.strip().lower(), value)
    if wanted in (int, float) and isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value)
    return (
        int(value) if wanted is int and isinstance(value, float) and value.is_integer() else value
    )
