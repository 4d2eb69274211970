"""A worker of your own: take each ready task, and deliver a result or give the task back."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from tallyboard import Client

LANE = "sums"


def work(board: Client) -> None:
    # If this process dies, the lease ends after a minute and another worker gets the task.
    # Work that takes longer calls `renew_lease` as it goes.
    while task := board.next_task(lane=LANE, ttl_seconds=60).task:
        try:
            total = sum(int(word) for word in task.body.split())
        except ValueError as error:
            board.release_task(task=task.id, failed=True, notes=str(error))
        else:
            board.deliver_task(task=task.id, content=str(total))


def main(board: Client) -> None:
    for numbers in ("1 2 3", "4 five"):
        posted = board.post_task(
            title=f"Add up {numbers}",
            body=numbers,
            acceptance="The result is the sum of the numbers.",
            lane=LANE,
            review="auto",
            max_attempts=1,
        )
        work(board)
        print(f"{posted.title}: {board.get_task(task=posted.id).task.status}")


if __name__ == "__main__":
    os.environ.pop("TALLY_KEY", None)  # The scratch board would not know your key.
    with TemporaryDirectory() as home, Client(db=Path(home, "board.db"), home=home) as scratch:
        main(scratch)
