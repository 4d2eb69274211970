"""`tally task`. A command is loaded only when it is named, with the operations that it calls."""

from importlib import import_module

import click

from tallyboard.client.loading import operation_named
from tallyboard.tools.cli.commands import LazyGroup, Loader
from tallyboard.tools.cli.operations import command_for
from tallyboard.tools.cli.tasks.columns import BRIEF, DELIVERED, TO_WORK_ON


def written_in(module: str) -> Loader:
    """The command NAME is `NAME_command` in this module of the folder."""
    return lambda name: getattr(import_module(f"{__name__}.{module}"), f"{name}_command")


def made_from(operation: str, shown: str = "", arguments: str = "") -> Loader:
    """The command is one call of this operation. See `command_for`."""
    return lambda name: command_for(name, operation_named(operation), shown, arguments)


COMMANDS = {
    "add": written_in("adding"),
    "list": written_in("listing"),
    "show": written_in("showing"),
    "edit": written_in("editing"),
    "publish": written_in("lifecycle"),
    "next": written_in("taking"),
    "claim": made_from("claim_task", TO_WORK_ON),
    "renew": made_from("renew_lease"),
    "release": made_from("release_task", "task_id status"),
    "deliver": written_in("delivering"),
    "ask": written_in("steering"),
    "answer": written_in("steering"),
    "comment": written_in("steering"),
    "stop": written_in("steering"),
    "logs": written_in("logs"),
    "diff": written_in("diffing"),
    "accept": written_in("verdicts"),
    "reject": written_in("verdicts"),
    "revert": written_in("reverting"),
    "reopen": written_in("lifecycle"),
    "close": written_in("lifecycle"),
    "handoff": made_from("hand_off_task"),
    "bundle": written_in("bundling"),
    "deliveries": made_from("list_deliveries", DELIVERED),
    "agreement": made_from("get_agreement"),
    "watch": made_from("watch_task"),
    "unwatch": made_from("unwatch_task"),
    "feature": made_from("feature_task", f"{BRIEF} featured"),
    "trust": made_from("trust_task", f"{BRIEF} repo acceptance body"),
}


@click.group("task", cls=LazyGroup, loaders=COMMANDS)
def task_command() -> None:
    """Post, take, deliver and review tasks. TASK is a number or an id."""
