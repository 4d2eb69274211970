"""Declaring a tool. Its schema comes from its function's signature."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_type_hints

from pydantic import create_model

from tallyboard.api.mcp.context import ToolContext
from tallyboard.core.kernel.fields import Request
from tallyboard.core.kernel.validation import validate
from tallyboard.core.sessions import is_an_attempts

Effect = Literal["reads", "adds", "destroys"]
Schema = dict[str, Any]

_ANNOTATIONS = {
    "reads": {"readOnlyHint": True},
    "adds": {"destructiveHint": False},
    "destroys": {"destructiveHint": True},
}
Listing = Literal["default", "attempt", "all"]


def listing_for(key: str | None, asked: str | None) -> Listing:
    if asked == "all":
        return "all"
    return "attempt" if is_an_attempts(key) else "default"


@dataclass(frozen=True, eq=False)
class Tool:
    function: Callable[..., str]
    effect: Effect
    by_default: bool
    for_attempts: bool

    def is_in(self, listing: Listing) -> bool:
        return {"default": self.by_default, "attempt": self.for_attempts, "all": True}[listing]

    @cached_property
    def arguments(self) -> type[Request]:
        hints = get_type_hints(self.function)
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (hints[each.name], ... if each.default is each.empty else each.default)
            for each in parameters
        }
        return create_model("Arguments", __base__=Request, **fields)

    @cached_property
    def schema(self) -> Schema:
        full = self.arguments.model_json_schema()
        return _plain(full, full.get("$defs", {}))

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.function.__name__,
            "description": " ".join((self.function.__doc__ or "").split()),
            "inputSchema": self.schema,
            "annotations": _ANNOTATIONS[self.effect],
        }

    def run(self, context: ToolContext, given: Mapping[str, Any]) -> str:
        checked = validate(self.arguments, _as_meant(given, self.schema), from_text=True)
        return self.function(context, **dict(checked))


TOOLS: dict[str, Tool] = {}


def tool(
    effect: Effect, by_default: bool = False, for_attempts: bool | None = None
) -> Callable[[Callable[..., str]], Callable[..., str]]:
    """Declare a function of a context and arguments. Every tool can be called, listed or not.

    An attempt's agent is listed the default tools, unless `for_attempts` says otherwise.
    """
    listed = by_default if for_attempts is None else for_attempts

    def declare(function: Callable[..., str]) -> Callable[..., str]:
        TOOLS[function.__name__] = Tool(function, effect, by_default, listed)
        return function

    return declare


def _plain(schema: Schema, definitions: Mapping[str, Schema]) -> Schema:
    """The subset of JSON Schema that every model's API takes: no unions and no references."""
    if "anyOf" in schema:
        return _plain(schema["anyOf"][0], definitions)
    if "$ref" in schema:
        return _plain(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    plain: Schema = {name: schema[name] for name in ("type", "enum") if name in schema}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        inner = schema["properties"].items()
        plain["properties"] = {name: _plain(each, definitions) for name, each in inner}
    return plain | ({"required": schema["required"]} if "required" in schema else {})


def _as_meant(value: Any, schema: Schema) -> Any:
    """Undo what models do to arguments: JSON in a string, one item for a list, "" for nothing."""
    kind = schema.get("type")
    if kind in ("array", "object") and isinstance(value, str) and value.lstrip()[:1] in "[{":
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        return [_as_meant(item, schema["items"]) for item in items]
    if kind == "object" and isinstance(value, Mapping):
        required, known = schema.get("required", ()), schema.get("properties", {})
        return {
            name: _as_meant(inner, known.get(name, {}))
            for name, inner in value.items()
            if inner not in (None, "") or name in required
        }
    return json.dumps(value) if kind == "string" and type(value) in (int, float) else value
