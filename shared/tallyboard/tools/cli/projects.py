"""`tally project`."""

import click

from tallyboard.board.forum import watching
from tallyboard.board.projects import projects
from tallyboard.tools.cli.commands import Group
from tallyboard.tools.cli.operations import command_for


@click.group("project", cls=Group)
def project_command() -> None:
    """List and describe projects. Posting a task to a new one creates it."""


project_command.add_command(
    command_for("list", projects.list_projects, "key display_name aliases repo description")
)
project_command.add_command(command_for("set", projects.put_project))
project_command.add_command(command_for("watch", watching.watch_project))
project_command.add_command(command_for("unwatch", watching.unwatch_project))
