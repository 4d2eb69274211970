"""Reading a file that a user wrote. Every error names the file."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.fields import MAX_REQUEST_BYTES, Request
from tallyboard.core.kernel.validation import validate

Q = TypeVar("Q", bound=Request)


def read_toml(path: Path, model: type[Q]) -> Q:
    document = _parsed(path, "UTF-8 TOML", lambda data: tomllib.loads(data.decode("utf-8-sig")))
    return checked(path, model, document)


def read_json(path: Path, limit: int = MAX_REQUEST_BYTES) -> Any:
    return _parsed(path, "JSON", lambda data: json.loads(data, object_pairs_hook=_once), limit)


def checked(path: Path, model: type[Q], document: Any) -> Q:
    if not isinstance(document, dict):
        raise TallyError("INVALID_BODY", f"{path} must hold an object, between braces.")
    try:
        return validate(model, document)
    except TallyError as error:
        raise TallyError(error.code, f"{path}: {error.message}", error.details) from None


def _parsed(
    path: Path, form: str, parse: Callable[[bytes], Any], limit: int = MAX_REQUEST_BYTES
) -> Any:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise TallyError("TOO_LONG", f"{path} is over the limit of {limit:,} bytes.")
        return parse(data)
    except OSError as problem:
        raise TallyError("NOT_FOUND", f"Cannot read {path}: {problem.strerror}.") from None
    except (ValueError, RecursionError) as problem:
        raise TallyError("INVALID_BODY", f"Cannot read {path} as {form}: {problem}.") from None


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"the key {name!a:.60} is given twice")
        found[name] = value
    return found
