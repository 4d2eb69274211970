"""200 `tally work` processes on one `tally serve`, with 400 tasks of 30 s, beside the ideal."""

import subprocess
import time
from contextlib import ExitStack

from tallyboard import Client
from tests.bench.measuring import Figure, Stopwatch
from tests.support.commands import serving, started
from tests.support.plans import step

DRIVERS = ("file", "http")
TASKS, WORKERS, SECONDS = 400, 200, 30


def run(driver, new_database):
    with ExitStack() as stack:
        options = {"env": {"TALLY_MODEL": "none"}}
        url = stack.enter_context(serving("--db", new_database(), "--quiet", **options)).url
        operator, watch = stack.enter_context(Client(url, operator=True)), Stopwatch()
        gate = {"wave": 1, "question": "Are the workers up?"}
        tasks = [step(str(number)) for number in range(TASKS)]
        plan = operator.create_plan(title="Bench", tasks=tasks, gates=[gate]).id
        for _ in range(100):
            watch.time("quiet", operator.get_task, task=1)
        keys = [operator.register(name=f"worker-{n}").api_key for n in range(WORKERS)]
        work = "work", "--plan", plan, "--cmd", f"sleep {SECONDS}", "--url", url, "--key"
        for start in range(0, WORKERS, 4):  # Python starts no faster for all starting at once.
            some = [started(*work, key, stderr=subprocess.PIPE) for key in keys[start : start + 4]]
            for worker in [stack.enter_context(each) for each in some]:
                worker.stderr.readline()
        operator.approve_gate(gate=1)
        began = time.monotonic()
        while operator.list_plans().items[0].accepted < TASKS:
            watch.time("busy", operator.get_task, task=1)
            time.sleep(0.5)
        took = time.monotonic() - began
        leases = sum(len(operator.get_task(task=n + 1).leases) for n in range(TASKS))
    return [
        Figure("400 tasks", took, TASKS / WORKERS * SECONDS, 0, "s "),
        Figure("leases, beside tasks", leases, TASKS, 1, "  "),
        Figure("a read meanwhile", watch["busy"], watch["quiet"], 0),
    ]
