"""Running the demo, and narrating it from the board's journal."""

import re
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tallyboard.board.tasks.models import Task
from tallyboard.board.upkeep.activity import Change
from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError
from tallyboard.tools.demo import counter
from tallyboard.tools.demo.landing import show_landing
from tallyboard.tools.demo.processes import PATIENCE_SECONDS, Say, tally_process

WORKERS = ("ada", "bea", "cyd")
GRAPH = {100: [], 1000: [], 2000: [], 5000: [100, 1000], 10000: [2000], 50000: [5000, 10000]}
"""Each task's limit, and those of the tasks that it waits for."""

NEWS = {
    "task.claimed": "{actor} takes task {number}",
    "task.accepted": "{actor} delivers task {number}, which is accepted",
    "task.ready": "task {number} is ready now",
    "lease.expired": "the lease on task {number} has run out; it is retried after a backoff",
}


def run_demo(say: Say) -> None:
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory(prefix="tally-demo-")))
        server = stack.enter_context(tally_process(home, "serve", "--port", "0", "--quiet"))
        started = server.stdout and re.search(r"http://\S+", server.stdout.readline())
        if not started:
            raise TallyError("UNAVAILABLE", "The demo's board did not start. Try `tally serve`.")
        url = started[0]
        key = (home / "operator.key").read_text().strip()
        board = stack.enter_context(Client(url, key, home=home))
        say(f"A temporary board is at {url}, with these tasks:\n")
        tasks = _post_graph(board, say)

        say(f"\nThe workers {', '.join(WORKERS)} each run `tally work`, with leases of 3 s:\n")
        work = ("work", "--until-empty", "--lease-seconds", "3")
        cmd = shlex.join([sys.executable, counter.__file__])
        workers = {}
        for name in WORKERS:
            variables = {"TALLY_URL": url, "TALLY_KEY": board.register(name=name).api_key}
            workers[name] = stack.enter_context(
                tally_process(home, *work, "--cmd", cmd, **variables)
            )
        _narrate(board, tasks, workers, say)
        _summarise(board, tasks, say)
        show_landing(board, home, url, say)
        say("\nTo do this in a repository of your own, run `tally init`, and then `tally up`.")


def _post_graph(board: Client, say: Say) -> dict[str, Task]:
    posted: dict[int, Task] = {}
    for limit, earlier in GRAPH.items():
        posted[limit] = task = board.post_task(
            title=f"Count the primes below {limit}",
            acceptance="The result is the count, as one whole number.",
            project="demo",
            review="auto",
            depends_on=[posted[each].id for each in earlier],
        )
        after = " and ".join(str(posted[each].number) for each in earlier)
        say(f"  {task.number}  {task.title}{after and ', after '}{after}")
    return {task.id: task for task in posted.values()}


def _narrate(
    board: Client, tasks: dict[str, Task], workers: dict[str, "subprocess.Popen[str]"], say: Say
) -> None:
    started, told, victim = time.monotonic(), 0, None

    def tell(news: str) -> None:
        say(f"  {time.monotonic() - started:4.1f} s  {news}")

    while True:
        finished = all(worker.poll() is not None for worker in workers.values())
        changes: list[Change] = board.get_activity().recent[::-1]
        for change in changes:
            if change.seq > told and change.kind in NEWS:
                number = tasks[change.subject].number
                tell(NEWS[change.kind].format(actor=change.actor, number=number))
                if change.kind == "task.claimed" and number == 3 and not victim:
                    workers[victim := str(change.actor)].kill()
                    tell(f"{victim} is killed with SIGKILL, in the middle of task {number}")
        told = changes[-1].seq
        if finished or time.monotonic() - started > PATIENCE_SECONDS:
            return
        time.sleep(0.1)


def _summarise(board: Client, tasks: dict[str, Task], say: Say) -> None:
    say("\nWhat the board recorded:\n")
    for task_id in tasks:
        details = board.get_task(task=task_id)
        task = details.task
        if task.status != "accepted":
            raise TallyError("CONFLICT", f"Task {task.number} ended {task.status}, not accepted.")
        [delivery] = details.deliveries
        result = board.get_artifact(sha256=delivery.content_sha256).content.strip()
        leases = ", then ".join(f"{lease.agent} {lease.state}" for lease in details.leases)
        say(f"  {task.number}  {task.title + ':':30} {result:>5}   ({leases})")
    say("\nEvery task was accepted once.")
