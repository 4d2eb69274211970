"""`tally task next`."""

from typing import Any

import click

from tallyboard.board.tasks.queue import Next, NextTask
from tallyboard.tools.cli.commands import Command
from tallyboard.tools.cli.connection import open_client, say
from tallyboard.tools.cli.options import field_options, given, idempotency_option
from tallyboard.tools.cli.output import Output, output_options
from tallyboard.tools.cli.project_choice import in_project, project_options
from tallyboard.tools.cli.tasks.columns import TO_WORK_ON


@click.command("next", cls=Command)
@field_options(NextTask, skip="project")
@project_options
@idempotency_option
@output_options
def next_command(out: Output, **options: Any) -> None:
    """Claim the most urgent ready task."""
    out.expect(Next)
    client = open_client()
    queue = in_project(client, given(options))
    taken = client.next_task(**queue)
    if taken.task or not out.is_on_a_screen:
        out.one(taken, TO_WORK_ON)
    if not taken.task:
        where = f" in project {queue['project']}" if "project" in queue else ""
        say(f"No task is ready to claim{where}.")
