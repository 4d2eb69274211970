"""`tally project`."""

from pathlib import Path

import click

from tallyboard.board.forum import watching
from tallyboard.board.landing import queue
from tallyboard.board.projects import projects
from tallyboard.board.projects.repositories import Repository
from tallyboard.tools.cli.commands import Group
from tallyboard.tools.cli.connection import load_settings, open_client, projects_of, say
from tallyboard.tools.cli.operations import command_for
from tallyboard.tools.cli.output import Output, output_options


@click.group("project", cls=Group)
def project_command() -> None:
    """List and describe projects. Posting a task to a new one creates it."""


project_command.add_command(
    command_for("list", projects.list_projects, "key display_name aliases repo description")
)
project_command.add_command(command_for("set", projects.put_project))
project_command.add_command(command_for("stop-landing", queue.stop_landing))
project_command.add_command(command_for("watch", watching.watch_project))
project_command.add_command(command_for("unwatch", watching.unwatch_project))


@project_command.command()
@click.argument("key")
@output_options
def link(out: Output, key: str) -> None:
    """Make KEY the project of this git repository and its clones. Existing tasks do not move."""
    out.expect(Repository)
    out.one(Repository(**projects_of(open_client()).link(Path.cwd(), key)), "location project")
    if load_settings().project not in (None, key):
        say("TALLY_PROJECT, or `project` in config.toml, still overrides it here.")
