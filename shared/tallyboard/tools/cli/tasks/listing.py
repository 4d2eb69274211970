"""`tally task list`."""

from typing import Any

import click

from tallyboard.board.tasks.listing import ListTasks, list_tasks
from tallyboard.board.tasks.models import Task
from tallyboard.tools.cli.commands import Command
from tallyboard.tools.cli.connection import open_client
from tallyboard.tools.cli.operations import PAGING, limit_options, print_list
from tallyboard.tools.cli.options import field_options, given
from tallyboard.tools.cli.output import Output, output_options
from tallyboard.tools.cli.project_choice import in_project, project_options, tolerating_new_project
from tallyboard.tools.cli.tasks.columns import LISTED


@click.command("list", cls=Command)
@field_options(ListTasks, skip=f"project {PAGING}")
@project_options
@limit_options
@output_options
def list_command(out: Output, limit: int, every: bool, **options: Any) -> None:
    """List tasks, newest first."""
    client = open_client()
    filters = in_project(client, given(options))
    if_none = "There are none."
    if not filters.keys() & {"status", "claimed_by", "to_review"}:
        if_none += " Only open tasks are listed without --status all."
    if "project" in filters and not options["project"]:
        if_none += f" Only those of {filters['project']} are listed without --all-projects."
    with tolerating_new_project(options, lambda: out.many([], Task, LISTED)):
        print_list(out, client, list_tasks, filters, None if every else limit, LISTED, if_none)
