"""A plan of 200 half-second commands on eight `tally work` processes, beside the ideal schedule."""

import random
import subprocess
import time
from contextlib import ExitStack

from tallyboard import Client
from tests.bench.measuring import Figure
from tests.support.commands import serving, started
from tests.support.plans import step

DRIVERS = ("file", "http")
TASKS, WORKERS, SECONDS = 200, 8, 0.5


def run(driver, new_database):
    chance = random.Random(1)
    tasks = [
        step(str(n), *map(str, chance.sample(range(n - n % 20), 2) if n >= 20 else []))
        for n in range(TASKS)
    ]
    with ExitStack() as stack:
        options = {"env": {"TALLY_MODEL": "none"}}
        url = stack.enter_context(serving("--db", new_database(), "--quiet", **options)).url
        operator = stack.enter_context(Client(url, operator=True))
        gate = {"wave": 1, "question": "Are the workers up?"}
        made = operator.create_plan(title="Bench", tasks=tasks, gates=[gate])
        workers = []
        for number in range(WORKERS):
            key = operator.register(name=f"worker-{number}").api_key
            work = (
                "work",
                "--plan",
                made.id,
                "--cmd",
                f"sleep {SECONDS}",
                "--url",
                url,
                "--key",
                key,
            )
            workers.append(stack.enter_context(started(*work, stderr=subprocess.PIPE)))
        for worker in workers:
            worker.stderr.readline()
        operator.approve_gate(gate=1)
        began = time.monotonic()
        while operator.list_plans().items[0].accepted < TASKS:
            time.sleep(0.2)
        took = time.monotonic() - began
    # No schedule can beat the work divided among the workers, or the longest chain.
    ideal = max(TASKS / WORKERS, len(made.waves)) * SECONDS
    return [Figure("200 tasks", took, ideal, 1.25, "s ")]
