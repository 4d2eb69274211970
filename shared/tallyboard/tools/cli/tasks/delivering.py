"""`tally task deliver`."""

from pathlib import Path
from typing import Any, BinaryIO

import click

from tallyboard.board.tasks import deliveries
from tallyboard.client.commits import pinned
from tallyboard.tools.cli.commands import Command
from tallyboard.tools.cli.connection import open_client
from tallyboard.tools.cli.inputs import read_content
from tallyboard.tools.cli.options import field_options, given, idempotency_option
from tallyboard.tools.cli.output import Output, output_options


@click.command("deliver", cls=Command)
@click.argument("task")
@click.option("--file", type=click.File("rb"), help="Deliver this file, or `-` for standard input.")
@field_options(deliveries.DeliverTask, skip="task encoding")
@idempotency_option
@output_options
def deliver_command(out: Output, task: str, file: BinaryIO | None, **options: Any) -> None:
    """Hand back a result: --content, --file, or --url with --content-sha256.

    Inside a git repository, a --commit such as HEAD is sent as its hash.
    """
    out.expect(deliveries.Delivered)
    fields = given(options)
    if file and "content" in fields:
        raise click.UsageError("Give --content or --file, not both.")
    if file:
        fields |= read_content(file)
    if "commit" in fields:
        fields["commit"] = pinned(Path.cwd(), fields["commit"])
    out.one(open_client().deliver_task(task=task, **fields), "delivery_id status content_sha256")
