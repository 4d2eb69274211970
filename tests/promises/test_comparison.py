"""The recorder and the comparison together catch each kind of break, and allow what is none."""

from typing import Annotated, Any, Literal

import click
import pytest
from pydantic import Field, create_model

from tests.promises.comparison import breaks
from tests.promises.contract import command_schema, contract, model_schema, signature


def model(**fields):
    return create_model("Model", **fields)


def changed(direction, old, new):
    then, now = ({"x": {direction: model_schema(each)}} for each in (old, new))
    return breaks(then, now)


def limited(kind, **limits):
    return Annotated[kind, Field(**limits)]


NARROW_AND_WIDE = {
    "value": (Literal["a", "b"], Literal["a", "b", "c"]),
    "only value": (Literal["a"], Literal["a", "b"]),
    "open list": (Literal["a", "b"], limited(str, max_length=1)),
    "null": (str, str | None),
    "type": (int, int | str),
    "fraction": (int, float),
    "anything": (str, Any),
    "longest": (limited(str, max_length=5), limited(str, max_length=6)),
    "shortest": (limited(str, min_length=1), str),
    "greatest": (limited(int, le=5) | None, limited(int, le=6) | None),
    "least": (limited(int, ge=0), int),
    "open end": (limited(float, gt=1), limited(float, gt=0)),
    "pattern": (limited(str, pattern="^a"), str),
    "count": (limited(list[str], max_length=5), list[str]),
    "item": (list[Literal["a"]], list[str]),
    "mapped value": (dict[str, int], dict[str, int | None]),
    "nested field": (list[model(inner=int)], list[model(inner=int | None)]),
    "presence": (int, (int, None)),
}


@pytest.mark.parametrize(("narrow", "wide"), NARROW_AND_WIDE.values(), ids=NARROW_AND_WIDE)
def test_request_may_only_widen_and_record_may_only_narrow(narrow, wide):
    narrow, wide = model(field=narrow), model(field=wide)
    assert changed("takes", narrow, wide) == changed("gives", wide, narrow) == []
    for found in changed("takes", wide, narrow), changed("gives", narrow, wide):
        assert found
        assert all(".field" in each for each in found)


def test_record_may_gain_any_field_and_request_only_an_optional_one():
    assert changed("gives", model(), model(a=int)) == []
    assert changed("takes", model(), model(a=(int, 1))) == []
    assert changed("takes", model(), model(a=int)) == ["x takes.a: it is now required"]


@pytest.mark.parametrize("direction", ["takes", "gives"])
@pytest.mark.parametrize("field", [int, (int, 1)])
def test_no_field_may_go(direction, field):
    assert changed(direction, model(a=field), model()) == [f"x {direction}.a: it is gone"]


@pytest.mark.parametrize(
    ("old", "new"), [(1, 2), (None, 1), (Field(default_factory=list), Field(default_factory=dict))]
)
def test_default_may_not_change(old, new):
    [found] = changed("takes", model(a=(Any, old)), model(a=(Any, new)))
    assert "the default was" in found


def option(*flags, **settings):
    return [click.Option(flags or ["--a"], **settings)]


def argument(**settings):
    return [click.Argument(["a"], **settings)]


COMMANDS = {
    "option": ([], option()),
    "spelling": (option(), option("--a", "-a")),
    "required option": (option(required=True), option()),
    "choice": (option(type=click.Choice(["x"])), option(type=click.Choice(["x", "y"]))),
    "range": (option(type=click.IntRange(1, 5)), option(type=click.IntRange(0, 5))),
    "type": (option(type=int), option()),
    "repeats": (option(), option(multiple=True)),
    "argument": ([], argument(required=False)),
    "required argument": (argument(), argument(required=False)),
    "bulk": (argument(), argument(nargs=-1)),
}


def command_changed(old, new):
    commands = (click.Command("x", params=each) for each in (old, new))
    return breaks(*({"x": {"takes": command_schema(each)}} for each in commands))


@pytest.mark.parametrize(("narrow", "wide"), COMMANDS.values(), ids=COMMANDS)
def test_command_may_only_widen(narrow, wide):
    assert command_changed(narrow, wide) == []
    assert command_changed(wide, narrow)


def test_option_keeps_its_default_and_whether_it_takes_a_value():
    assert command_changed(option(default=1), option(default=2))
    assert command_changed(option(is_flag=True), option())


def test_signature_may_only_widen():
    def old(a: str, b: int = 1, *, c: "list[Literal['x']] | None" = None) -> int: ...
    def wider(a: str | int, b: int = 1, *, c: list[str] | None = None, d: int = 0) -> int: ...
    def broken(b: int, a: str, *, c: None = None) -> int | None: ...

    then = {"x": signature(old)}
    assert breaks(then, {"x": signature(wider)}) == []
    assert set(breaks(then, {"x": signature(broken)})) >= {
        "x takes.b: it is now required",
        "x takes.argument 1: it no longer takes string",
        "x takes.c: it no longer takes array",
        "x gives: it may now be null",
    }
    assert breaks(then, {"x": signature(lambda *args, **fields: None)})


@pytest.fixture(scope="module")
def today():
    return contract()


@pytest.mark.parametrize(
    ("what", "fact", "value"),
    [
        ("route POST /v1/tasks", "operation id", "add_task"),
        ("route POST /v1/tasks", "tags", ["board"]),
        ("route POST /v1/tasks", "roles", ["member", "operator"]),
        ("route POST /v1/tasks", "status", "200"),
        ("route POST /v1/tasks", "gives", {"$ref": "#/components/schemas/Other"}),
        ("record Task", "gives", {"type": "object"}),
        ("settings", "takes", {"type": "object"}),
        ("command tally task add", "takes", {"type": "object"}),
    ],
)
def test_changed_fact_is_a_break(today, what, fact, value):
    found = breaks(today, today | {what: today[what] | {fact: value}})
    assert found
    assert all(each.startswith(what) for each in found)


def test_everything_that_goes_is_a_break(today):
    assert breaks(today, {}) == [f"{what}: it is gone" for what in today]
    kinds = {what.split()[0] for what in today}
    assert kinds == {"route", "record", "tool", "settings", "command", "python"}
