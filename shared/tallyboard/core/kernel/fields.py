"""The base models and field types that requests and results are made of."""

import json
import re
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)
from pydantic_core import PydanticCustomError

from tallyboard.core import config

T = TypeVar("T")

KIB = 1024
MAX_REQUEST_BYTES = 1024 * KIB
MAX_METADATA_BYTES = 64 * KIB
MAX_METADATA_DEPTH = 8
MAX_INTEGER = 2**53 - 1  # Larger ones have no canonical JSON form, which the journal needs.

_METADATA_KEY = re.compile(r"[A-Za-z0-9][A-Za-z0-9_]*")
NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Request(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        use_attribute_docstrings=config.describes_fields,
    )

    def given(self) -> dict[str, Any]:
        """The fields that the caller sent, which is how an edit tells null from absent."""
        return {name: value for name, value in self if name in self.model_fields_set}


class Result(BaseModel):
    """Unknown fields are ignored, so that an older client can read a newer board."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, json_schema_serialization_defaults_required=True
    )


class Nothing(Request):
    pass


def unset() -> Any:
    """The default of a field that an edit may leave out but may not set to null."""
    return Field(default=None, json_schema_extra=_without_default)


def _without_default(schema: dict[str, Any]) -> None:
    schema.pop("default", None)


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def too_long(size: int, limit: int) -> PydanticCustomError:
    sizes = {"size": f"{size:,}", "limit": f"{limit:,}"}
    return PydanticCustomError("too_large", "is {size} bytes and the limit is {limit}", sizes)


def _plain(text: str) -> str:
    if NOT_TEXT.search(text):  # SQLite's text functions stop at a NUL.
        raise ValueError("holds a NUL or half a surrogate pair; remove it")
    return text


PLAIN = AfterValidator(_plain)


def trimmed(shortest: int, longest: int) -> StringConstraints:
    return StringConstraints(strip_whitespace=True, min_length=shortest, max_length=longest)


def _matching(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, folded := text.strip().lower()):
            raise ValueError(f"must be {rule}")
        return folded

    return AfterValidator(check)


def _web_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be an http or https URL")
    if " " in url or not url.isprintable():
        raise ValueError("must not hold spaces or control characters")
    return url


def _not_a_script(place: str) -> str:
    if re.sub(r"[\0- ]", "", place).lower().startswith(("javascript:", "vbscript:", "data:")):
        raise ValueError("must be a repository's URL, path or name")
    return place


def _reference(value: Any) -> str | int:
    if isinstance(value, str):
        text = value.strip()
        if re.fullmatch(r"#?[0-9]{1,15}", text):
            return int(text.lstrip("#"))
        if re.fullmatch(r"[\w.-]{1,64}", text):
            return text
    elif type(value) is int and 0 <= value <= MAX_INTEGER:
        return value
    raise ValueError("must be an id or a number")


def check_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    _check_value(metadata, "", 1)
    if (size := len(to_json(metadata).encode())) > MAX_METADATA_BYTES:
        raise too_long(size, MAX_METADATA_BYTES)
    return metadata


def _check_value(value: Any, path: str, depth: int) -> None:
    if isinstance(value, dict | list) and depth > MAX_METADATA_DEPTH:
        raise ValueError(f"is nested more than {MAX_METADATA_DEPTH} deep at `{path}`")
    match value:
        case dict():
            for key, inner in value.items():
                if not isinstance(key, str) or not _METADATA_KEY.fullmatch(key):
                    raise ValueError(
                        f"has the key {key!a:.60}; a key is letters, digits and `_`, "
                        "and does not start with `_`"
                    )
                _check_value(inner, f"{path}.{key[:40]}".lstrip("."), depth + 1)
        case list():
            for inner in value:
                _check_value(inner, path, depth + 1)
        case str():
            _plain(value)
        case int() | float():
            # A whole float of this size would be an unsafe integer once it is written out.
            if not abs(value) <= MAX_INTEGER:
                raise ValueError(f"has a number at `{path}` that is not finite and below 2^53")
        case None:
            pass
        case _:
            raise ValueError(f"has a value at `{path}` that is not JSON")


def unique(items: list[T]) -> list[T]:
    return list(dict.fromkeys(items))


AgentName = Annotated[str, _matching(r"[a-z0-9-]{3,40}", "3 to 40 of a-z, 0-9 and `-`")]
Key = Annotated[
    str,
    _matching(
        r"[a-z0-9][a-z0-9._-]{0,63}",
        "1 to 64 of a-z, 0-9, `.`, `_` and `-`, starting with a letter or a digit",
    ),
]
Sha256 = Annotated[str, _matching(r"[0-9a-f]{64}", "64 hexadecimal digits")]
CommitHash = Annotated[str, _matching(r"[0-9a-f]{40}|[0-9a-f]{64}", "a commit's whole hash")]
Reference = Annotated[str | int, BeforeValidator(_reference)]
"""A record's id, or its short number."""
Word = Annotated[str, trimmed(1, 100), PLAIN]
Title = Annotated[str, trimmed(1, 300), PLAIN]
Line = Annotated[str, trimmed(1, 500), PLAIN]
Description = Annotated[str, trimmed(0, 2000), PLAIN]
Notes = Annotated[str, trimmed(0, 8000), PLAIN]
FilledNotes = Annotated[Notes, StringConstraints(min_length=1)]
Body = Annotated[str, StringConstraints(max_length=100_000), PLAIN]
Url = Annotated[str, trimmed(1, 2000), AfterValidator(_web_url)]
Repo = Annotated[Line, AfterValidator(_not_a_script)]
Metadata = Annotated[dict[str, Any], AfterValidator(check_metadata)]
Time = Annotated[int, Field(ge=0, le=253_402_300_799)]  # Before the year 10000: not milliseconds.
Count = Annotated[int, Field(ge=1, le=MAX_INTEGER)]
