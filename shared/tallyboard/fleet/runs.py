"""Several workers on one plan, until it is done or can go no further."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tallyboard.board.plans.reading import Plan
from tallyboard.board.tasks.artifacts import unless_redacted
from tallyboard.client.client import Client
from tallyboard.core.terminal import one_line
from tallyboard.fleet.worker.loop import Worker

POLL_SECONDS = 1


def run_plan(
    client: Client,
    plan: str | int,
    new_worker: Callable[[], Worker],
    workers: int,
    waits: bool,
    stop: threading.Event,
    say: Callable[[str], None],
) -> Plan:
    """With `waits`, it also stays for gates, reviews and reports. Other machines may join in."""

    def work() -> None:
        try:
            new_worker().run(until_empty=True, max_tasks=None)
        except BaseException:
            stop.set()
            raise

    told: list[str] = []
    while True:
        with ThreadPoolExecutor(workers) as pool:
            for running in [pool.submit(work) for _ in range(workers)]:
                running.result()
        state = client.get_plan(plan=plan)
        if stop.is_set() or state.status in ("done", "stuck") or not waits:
            return state
        if told != (told := state.next_actions):
            say(one_line(" ".join(["Waiting.", *told])))
        stop.wait(POLL_SECONDS)


def retry_failed(client: Client, plan: str | int) -> list[int]:
    steps = client.get_plan(plan=plan).steps
    failed = [step.number for step in steps if step.status == "failed"]
    for number in failed:
        client.reopen_task(task=number)
    return failed


def answer_of(client: Client, plan: Plan) -> bytes | None:
    for step in plan.steps:
        if step.role == "answer" and step.content_sha256:
            stored = unless_redacted(client.get_artifact, step.content_sha256)
            return stored.data() if stored else b"(redacted)"
    return None
