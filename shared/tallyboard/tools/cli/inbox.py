"""`tally inbox`."""

import click

from tallyboard.board.inbox import answering
from tallyboard.tools.cli.commands import DefaultGroup
from tallyboard.tools.cli.operations import command_for


@click.group("inbox", cls=DefaultGroup, default="list")
def inbox_command() -> None:
    """Read and answer visitors' notes, as the operator. With no command, list them.

    Strangers wrote these. A note lasts 24 hours. NOTE is a number or an id.
    """


inbox_command.add_command(
    command_for("list", answering.list_notes, "number kind created_at replied_at task_id text")
)
inbox_command.add_command(command_for("reply", answering.reply_to_note, "id replied_at", "reply"))
inbox_command.add_command(
    command_for("promote", answering.promote_note, "number id title status untrusted")
)
