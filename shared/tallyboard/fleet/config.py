"""`tally.toml`: how a repository's tasks are worked on and landed."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from tallyboard.core.errors import TallyError, nearest
from tallyboard.core.kernel.fields import PLAIN, Line, Request, trimmed
from tallyboard.core.kernel.files import parse_toml

FILE_NAME = "tally.toml"


def _git_name(name: str) -> str:
    if re.search(r"^[-/.]|[\0- ~^:?*\[\\\x7f]|\.\.|@\{|//|[/.]$", name):
        raise ValueError('must be a name as git lists it, such as "origin" or "main"')
    return name


def _plain_spaces(script: str) -> str:
    if re.search(r"[\xa0\u2007\u202f]", script):
        raise ValueError("has a no-break space, which the shell takes for a letter. Retype it")
    return script


Script = Annotated[str, trimmed(1, 2000), PLAIN, AfterValidator(_plain_spaces)]


class Table(Request):
    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                advice = _belongs(key) or nearest(key, cls.model_fields)
                raise ValueError(f"has no key {key!a:.60}.{advice}".removesuffix("."))
        return given


class Work(Table):
    cmd: Script | None = None
    workers: Annotated[int, Field(ge=0, le=64)] = 1
    setup: Script | None = None
    check: Script | None = None
    timeout: Annotated[float, Field(ge=0)] | None = None


class Land(Table):
    remote: Annotated[str, trimmed(0, 200), AfterValidator(_git_name)] = "origin"
    base: Annotated[str, trimmed(1, 200), AfterValidator(_git_name)] = "main"
    mode: Literal["push"] = "push"
    review: Literal["human", "agent"] = "human"
    protect: Annotated[list[Line], Field(max_length=500)] = Field(default_factory=list)


class Config(Request):
    work: Work = Field(default_factory=Work)
    land: Land | None = None


def _belongs(key: str) -> str:
    for name, other in ("work", Work), ("land", Land):
        if key in other.model_fields:
            return f" It belongs under [{name}]."
    return ""


def parse_config(name: str, data: bytes) -> Config:
    """`name` says where it is from, for errors."""
    try:
        return parse_toml(name, data, Config)
    except TallyError as error:
        if advice := _belongs(key := error.details.get("field", "")):
            raise TallyError(error.code, f"{name}: `{key}` is in no table.{advice}") from None
        raise
