"""`tally task accept` and `reject`."""

from pathlib import Path
from typing import Any

import click

from tallyboard.board.tasks import verdicts
from tallyboard.board.tasks.models import Task
from tallyboard.client.client import Client
from tallyboard.tools.cli.commands import Command
from tallyboard.tools.cli.options import field_options, given
from tallyboard.tools.cli.output import Output, output_options
from tallyboard.tools.cli.tasks import bulk
from tallyboard.tools.cli.tasks.columns import BRIEF


@click.command("accept", cls=Command)
@bulk.selection
@field_options(verdicts.AcceptTask, skip="task")
@click.option("--merged", is_flag=True, help="Those whose commit or patch has reached --base.")
@click.option("--base", default="HEAD", show_default=True, help="The branch for --merged.")
@output_options
def accept_command(
    out: Output, chosen: bulk.Selection, merged: bool, base: str, **options: Any
) -> None:
    """Accept deliveries. Without one, mark work that was done elsewhere."""
    fields = given(options)
    if not merged:
        chosen.apply(out, "delivered", lambda client, task: client.accept_task(task=task, **fields))
        return
    from tallyboard.fleet.workspace.merged import Branch

    branch = Branch(Path.cwd(), base)

    merged_deliveries: dict[str | int, str] = {}

    def not_merged(client: Client, task: str | int) -> str | None:
        if not (delivery := branch.merged_delivery(client, task)):
            return f"it has no trusted delivery that has reached {branch.name}."
        merged_deliveries[task] = delivery.id
        return None

    def accept_merged(client: Client, task: str | int) -> Task:
        verdict = {"notes": f"Merged into {branch.name}.", **fields}
        return client.accept_task(task=task, **verdict | {"delivery_id": merged_deliveries[task]})

    chosen.or_all_to_review().apply(out, "delivered", accept_merged, unless=not_merged)


@click.command("reject", cls=Command, help=verdicts.reject_task.doc)
@bulk.selection
@field_options(verdicts.RejectTask, skip="task")
@output_options
def reject_command(out: Output, chosen: bulk.Selection, **options: Any) -> None:
    fields = given(options)

    def reject(client: Client, task: str | int) -> Task:
        return client.reject_task(task=task, **fields)

    chosen.apply(out, "delivered", reject, shown=f"{BRIEF} attempts")
