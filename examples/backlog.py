"""Post tasks that wait for each other, and watch them become ready."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from tallyboard import Client


def show_ready(board: Client) -> None:
    print("Ready:", ", ".join(task.title for task in board.each(board.list_tasks, ready=True)))


def main(board: Client) -> None:
    export = board.post_task(
        title="Add CSV export", acceptance="The export has a header, and a test covers it."
    )
    board.post_task(
        title="Document the export",
        acceptance="The manual shows a file that the export wrote.",
        depends_on=[export.number],
    )
    show_ready(board)

    board.claim_task(task=export.number)
    board.deliver_task(task=export.number, content="See export.py.")
    board.accept_task(task=export.number)  # A task waits for acceptance, not just for delivery.
    show_ready(board)


if __name__ == "__main__":
    os.environ.pop("TALLY_KEY", None)  # The scratch board would not know your key.
    with TemporaryDirectory() as home, Client(db=Path(home, "board.db"), home=home) as scratch:
        main(scratch)
