"""`tally task show`."""

import textwrap

import click

from tallyboard.board.tasks.artifacts import Artifact, unless_redacted
from tallyboard.board.tasks.details import Attachment, PastLease
from tallyboard.board.tasks.models import Task
from tallyboard.core.terminal import inert
from tallyboard.tools.cli.commands import Command
from tallyboard.tools.cli.connection import open_client
from tallyboard.tools.cli.output import Output, output_options
from tallyboard.tools.cli.tasks.columns import DELIVERED

NOT_SHOWN = ("blocked_by", "depends_on", "author_id")
SHOWN_CHARACTERS = 2000


@click.command("show", cls=Command)
@click.argument("task")
@output_options
def show_command(out: Output, task: str) -> None:
    """Show a task with its deliveries, leases and artifacts."""
    client = open_client()
    details = client.get_task(task=task)
    if not out.for_people:
        out.one(details)
        return
    out.one(details.task, " ".join(name for name in Task.model_fields if name not in NOT_SHOWN))
    if details.task.blocked_by or details.task.depends_on or details.task.group:
        click.secho("\nDependencies and children", bold=True)
        out.many(client.list_tasks(blocking=task, status="all").items, Task, "number status title")
    for delivery in details.deliveries:
        click.secho("\nDelivery", bold=True)
        out.one(delivery, DELIVERED)
    if details.deliveries and details.deliveries[-1].verify_mode == "stored":
        _show_content(unless_redacted(client.get_artifact, details.deliveries[-1].content_sha256))
    if details.leases:
        click.secho("\nLeases", bold=True)
        out.many(details.leases, PastLease, "fence agent state claimed_at untrusted progress notes")
    if details.artifacts:
        click.secho("\nArtifacts", bold=True)
        out.many(details.artifacts, Attachment, "sha256 size agent name")


def _show_content(artifact: Artifact | None) -> None:
    click.secho("\nContent", bold=True)
    if not artifact:
        click.echo("It was redacted.")
        return
    text = artifact.content if artifact.encoding == "utf-8" else ""
    click.echo(textwrap.indent(inert(text[:SHOWN_CHARACTERS]).rstrip(), "  "))
    if artifact.size and not 0 < len(text) <= SHOWN_CHARACTERS:
        click.echo(f"All {artifact.size:,} bytes: tally artifact get {artifact.sha256}")
