"""`tally task bundle`."""

from typing import Any

import click

from tallyboard.board.briefing.bundle import GetBundle
from tallyboard.core.terminal import inert
from tallyboard.fleet.worker.prompt import prompt
from tallyboard.tools.cli.commands import Command
from tallyboard.tools.cli.connection import open_client
from tallyboard.tools.cli.options import field_options, given
from tallyboard.tools.cli.output import Output, output_options


@click.command("bundle", cls=Command)
@click.argument("task")
@field_options(GetBundle, skip="task")
@output_options
def bundle_command(out: Output, task: str, **options: Any) -> None:
    """Print everything about a task, for a fresh agent, within a budget of tokens."""
    bundle = open_client().get_bundle(task=task, **given(options))
    if out.for_people:
        click.echo(inert(prompt(bundle, None, everything=True)), nl=False)
    else:
        out.one(bundle)
