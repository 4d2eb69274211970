"""`tally task deliver`."""

from pathlib import Path
from typing import Any, BinaryIO

import click

from tallyboard.board.tasks import deliveries
from tallyboard.client.commits import pinned
from tallyboard.core.terminal import inert
from tallyboard.tools.cli.commands import Command
from tallyboard.tools.cli.connection import open_client, say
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

    Inside a git repository, a --commit such as HEAD is sent as its hash. Under [land] in
    tally.toml, that commit is pushed first.
    """
    out.expect(deliveries.Delivered)
    fields = given(options)
    if file and "content" in fields:
        raise click.UsageError("Give --content or --file, not both.")
    if file:
        fields |= read_content(file)
    client = open_client()
    if "commit" in fields:
        from tallyboard.fleet.landing.sharing import share_commit

        fields["commit"] = pinned(Path.cwd(), fields["commit"])
        if warning := share_commit(client, Path.cwd(), task, fields["commit"]):
            say(inert(warning))
    out.one(client.deliver_task(task=task, **fields), "delivery_id status content_sha256")
