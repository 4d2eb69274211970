"""Prints what an operation sends to the database: `python -m tests.support.sql claim_task`."""

import inspect
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten, wrap
from unittest import mock

import click

from tallyboard.board.catalog import operations
from tallyboard.core.errors import nearest
from tallyboard.core.kernel.identity import Role
from tallyboard.core.store.guards import Guard
from tests.support.boards import InProcessBoard, Refused
from tests.support.examples import EXAMPLES, Scene, send
from tests.support.machine import forget_settings
from tests.support.sql_layout import lay_out


def batches(operation, role):
    """Run its example on a scratch board. Return each batch's statements and guard labels."""
    with (
        TemporaryDirectory() as home,
        _noting_makers() as makers,
        closing(InProcessBoard(f"{home}/board.db", home=home, model="none")) as board,
    ):
        scene = Scene(board, role)
        data = EXAMPLES[operation.name](scene)
        board.driver.batches.clear()
        with mock.patch.object(board.store, "execute", wraps=board.store.execute) as execute:
            send(scene.caller, operation, data)
    names = makers | _constants()
    labels = [
        [
            _label(step.action, names)
            for step in call.args[0].steps
            if isinstance(step.action, Guard)
        ]
        for call in execute.call_args_list
    ]
    return list(zip(board.driver.batches, labels, strict=True))


@contextmanager
def _noting_makers():
    """Names each guard that is made meanwhile after the function that made it."""
    makers, initialise = {}, Guard.__init__

    def noting(guard, *args, **fields):
        initialise(guard, *args, **fields)
        frame = inspect.currentframe().f_back
        while frame.f_globals["__name__"] in (Guard.__module__, "dataclasses"):
            frame = frame.f_back
        makers[guard] = f"{frame.f_code.co_name}() in {Path(frame.f_code.co_filename).name}"

    with mock.patch.object(Guard, "__init__", noting):
        yield makers


def _constants():
    """The name of each guard that a module holds, alone or in a collection."""
    alone, collected = {}, {}
    for module in [each for name, each in sys.modules.items() if name.startswith("tallyboard.")]:
        for name, value in vars(module).items():
            if isinstance(value, Guard):
                alone[value] = name
            elif isinstance(value, tuple | list | dict):
                items = value.items() if isinstance(value, dict) else enumerate(value)
                collected |= {x: f"{name}[{key!r}]" for key, x in items if isinstance(x, Guard)}
    return collected | alone


def _label(guard, names):
    # A cached guard may have been made earlier. Its refusal is then the only trace of its maker.
    name = names.get(guard) or f"{guard.refusal.__qualname__.partition('.')[0]}()"
    known = (
        inspect.getclosurevars(guard.refusal).nonlocals if inspect.isfunction(guard.refusal) else {}
    )
    return (
        f"{name}, or {known['code']}: {known['message']}"
        if {"code", "message"} <= known.keys()
        else name
    )


def _comment(text):
    return [f"-- {line}" for line in wrap(text, 84)]


def explain(operation, role):
    parts = [f"-- {operation.name}: {operation.method} {operation.path}, as {role}"]
    sent = batches(operation, role)
    for number, (statements, labels) in enumerate(sent, 1):
        parts.append(f"-- Batch {number} of {len(sent)}")
        comments = {f"'!GUARD{n}!'": _comment(f"Guard {x}") for n, x in enumerate(labels)}
        for position, (text, args, skips) in enumerate(statements, 1):
            values = [f"--   :{name} = {shorten(repr(x)[:70], 80)}" for name, x in args.items()]
            heading = f"-- Statement {position} of {len(statements)}"
            heading += f". With no row, the next {skips} are skipped" * bool(skips)
            parts.append("\n".join([heading, *values, lay_out(text, comments) + ";"]))
    return "\n\n".join(parts)


@click.command()
@click.argument("name", metavar="OPERATION")
@click.option(
    "--role",
    type=click.Choice(["guest", "member", "operator"]),
    help="Who calls it. The default is a member, or the operator if it must be.",
)
def main(name, role):
    """Print the SQL that OPERATION sends when its example runs on a scratch board."""
    declared = {each.name: each for each in operations()}
    if not (operation := declared.get(name)):
        raise click.UsageError(f"There is no operation {name}.{nearest(name, declared)}")
    caller = Role[role.upper()] if role else max(Role.MEMBER, operation.role)
    if caller < operation.role:
        raise click.UsageError(f"A {caller} may not call {name}. Pass --role {operation.role}.")
    try:
        click.echo(explain(operation, caller))
    except Refused as refusal:
        raise click.ClickException(f"The example was refused: {refusal}") from None


if __name__ == "__main__":
    forget_settings()
    main()
