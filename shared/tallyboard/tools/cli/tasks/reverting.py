"""`tally task revert`."""

import click

from tallyboard.board.tasks.models import Task
from tallyboard.fleet.landing.reverting import revert
from tallyboard.tools.cli.commands import Command
from tallyboard.tools.cli.connection import open_client, say
from tallyboard.tools.cli.land import landing_base
from tallyboard.tools.cli.output import Output, output_options


@click.command("revert", cls=Command)
@click.argument("task")
@click.option("--notes", help="Why, for the agent that takes the task up again.")
@output_options
def revert_command(out: Output, task: str, notes: str | None) -> None:
    """Queue a revert of what a task landed. When that lands, the task opens again."""
    out.expect(Task)
    reverting = revert(open_client(), landing_base(), task, notes)
    out.one(reverting, "id number status waiting_for title")
    is_queued = "landing" in reverting.waiting_for
    say(
        "`tally up` or `tally land` lands it." if is_queued else "It waits for a person's approval."
    )
