"""The worker's loop: take a task, attempt it, and wait when there is none."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tallyboard.board.tasks.models import Task
from tallyboard.client.binding import connection_of
from tallyboard.client.client import Client
from tallyboard.client.keyring import make_private_folder
from tallyboard.core.errors import TallyError
from tallyboard.core.terminal import inert, one_line
from tallyboard.fleet.worker.attempt import Attempt, Interrupted, Recipe
from tallyboard.fleet.worker.calls import BudgetSpent
from tallyboard.fleet.worker.command import AttemptFailed
from tallyboard.fleet.worker.renewal import LeaseLost, Renewal

FIRST_PAUSE = 0.05
LONGEST_PAUSE = {"ready": 0.5, "in_progress": 0.5, "backing_off": 1.0, "empty": 5.0}
OUTAGE_SECONDS = 600
MAX_NOTES = 8000


@dataclass
class Worker:
    client: Client
    recipe: Recipe
    queue: dict[str, Any]
    """The filters of `next`."""
    lease_seconds: int
    say: Callable[[str], None]
    stop: threading.Event = field(default_factory=threading.Event)
    outcomes: Counter[str] = field(default_factory=Counter)
    exhausted: list[int] = field(default_factory=list)
    """The tasks whose last attempt failed here."""

    def run(self, until_empty: bool, max_tasks: int | None) -> None:
        state, pause, answered_at = "ready", FIRST_PAUSE, time.monotonic()
        while not self.stop.is_set() and self.outcomes.total() != max_tasks:
            try:
                if state == "ready" and self._take_one():
                    pause, answered_at = FIRST_PAUSE, time.monotonic()
                    continue
                # Waiting is done with reads, so that idle workers never hold the write lock.
                before, state = state, self.client.queue_state(**self.queue).state
            except TallyError as error:
                if error.status < 429 or time.monotonic() - answered_at > OUTAGE_SECONDS:
                    raise
                self.say(one_line(f"Waiting: {error.message}"))
                self.stop.wait(min(error.retry_after or 2, 60))
                continue
            answered_at = time.monotonic()
            if state == "empty" and until_empty:
                return
            if state == "empty" != before:
                self.say("No task is ready. Waiting for one; Ctrl-C stops.")
            if state != "ready" or before == "ready":
                self.stop.wait(random.uniform(pause / 2, pause))
                pause = min(pause * 1.5, LONGEST_PAUSE[state])

    def _take_one(self) -> bool:
        asked_at = time.time()
        taken = self.client.next_task(**self.queue, ttl_seconds=self.lease_seconds)
        if not (taken.task and taken.fence):
            return False
        task, fence = taken.task, taken.fence
        self._tell(task, f"started: {one_line(task.title)}")
        with Renewal(self.client, task.id, fence, self.lease_seconds, asked_at) as renewal:
            attempt = Attempt(self.client, self.recipe, task, fence, renewal, self.stop)
            try:
                self.outcomes[self._settle(attempt)] += 1
            finally:
                self._keep_undelivered(attempt)
        return True

    def _settle(self, attempt: Attempt) -> str:
        started = time.monotonic()
        try:
            outcome = attempt.run()
        except AttemptFailed as failure:
            self._tell(attempt.task, f"failed: {inert(str(failure))}")
            self._release(attempt, str(failure), failed=True)
            return "failed"
        except LeaseLost as loss:
            self._tell(attempt.task, f"lost, and its command stopped: {one_line(str(loss))}")
            return "lost"
        except BudgetSpent as spent:
            self._tell(attempt.task, f"released: {spent}")
            self._release(attempt, str(spent))
            return "released"
        except Interrupted:
            self._tell(attempt.task, "released")
            self._release(attempt, "The worker was stopped.")
            return "released"
        except Exception:
            self._release(attempt, "The worker met an error of its own.")
            raise
        news = f"{outcome} after {time.monotonic() - started:.1f} s"
        self._tell(
            attempt.task, one_line(". ".join([news, " ".join(attempt.remarks)]).removesuffix(". "))
        )
        return outcome

    def _release(self, attempt: Attempt, notes: str, failed: bool = False) -> None:
        task = attempt.task
        try:
            released = self.client.release_task(
                task=task.id, fence=attempt.fence, notes=inert(notes)[:MAX_NOTES], failed=failed
            )
        except TallyError as error:  # The lease is short, and runs out by itself.
            self._tell(task, f"could not be released: {one_line(error.message)}")
            return
        if released.status == "failed":
            self.exhausted.append(task.number)
            self._tell(task, f"has no attempts left. `tally task reopen {task.number}` gives more.")

    def _keep_undelivered(self, attempt: Attempt) -> None:
        if attempt.undelivered:
            folder = connection_of(self.client).settings.home / "undelivered"
            make_private_folder(folder)
            path = folder / f"{attempt.task.number}-{attempt.fence}-{int(time.time())}"
            path.write_bytes(attempt.undelivered)
            self._tell(attempt.task, f"has its result kept in {path}")

    def _tell(self, task: Task, news: str) -> None:
        self.say(f"Task {task.number} " + news.replace("\n", "\n    "))
