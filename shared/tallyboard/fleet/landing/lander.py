"""The lander's loop. It holds the duty only while the queue has work that it can do."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tallyboard.board.landing.lander import DUTY
from tallyboard.board.landing.queue import MergeQueue
from tallyboard.client.client import Client
from tallyboard.client.git import GitFailed
from tallyboard.core.errors import TallyError, is_passing
from tallyboard.core.terminal import inert, one_line
from tallyboard.fleet.checks import Shell
from tallyboard.fleet.duty import DutyLost, HeldDuty, holding
from tallyboard.fleet.faults import Interrupted, MachineFault
from tallyboard.fleet.landing.reporting import Reporter
from tallyboard.fleet.landing.rounds import Memory, NothingToFetch, Round
from tallyboard.fleet.landing.testing import Tester
from tallyboard.fleet.pulse import News, always
from tallyboard.fleet.troubles import Trouble
from tallyboard.fleet.workspace.workspaces import Workspaces

SHORTEST_POLL, LONGEST_POLL = 0.25, 2.0
FIRST_PAUSE, LONGEST_PAUSE = 5.0, 300.0
LOOK_SECONDS = 10
OUTAGE_SECONDS = 600
MAX_CONFLICTS = 5


def work_in(queue: MergeQueue) -> frozenset[str]:
    """The ids of all that waits for a lander."""
    ids = [each.delivery_id for each in (*queue.items, *queue.redone)]
    return frozenset([*ids, queue.candidate.id] if queue.candidate else ids)


@dataclass
class Blocked:
    """Nothing could land. It tries again after a pause, or once the queue or the base changes."""

    reason: str
    work: frozenset[str]
    tip: str | None
    pause: float
    since: float
    looked_at: float


@dataclass
class Lander:
    client: Client
    project: str
    workspaces: Workspaces
    shell: Shell
    duty_seconds: int
    say: Callable[[str], None]
    stop: threading.Event
    first_pause: float = FIRST_PAUSE
    until_empty: bool = False
    """End once nothing is queued, or nothing can land. It can be set while the lander runs."""
    blocked: Blocked | None = None
    news: News = always

    def __post_init__(self) -> None:
        self.memory = Memory(Tester(self.workspaces, self.shell))
        self.trouble = Trouble(self.client, "landing", self.project)
        self._pause = 0.0

    def run(self) -> None:
        poll, answered_at = SHORTEST_POLL, time.monotonic()
        is_idle = False
        while not self.stop.is_set():
            if is_idle and not (self.until_empty or self.news()):
                self.stop.wait(SHORTEST_POLL / 2)
                poll, answered_at = SHORTEST_POLL / 2, time.monotonic()
                continue
            try:
                is_last, queue = self.until_empty, self._queue()
                if has_landed := self._is_due(queue) and self._take_a_turn():
                    poll = SHORTEST_POLL
            except TallyError as error:
                if not is_passing(error) or time.monotonic() - answered_at > OUTAGE_SECONDS:
                    raise
                self.say(one_line(f"Waiting: {error.message}"))
                self.stop.wait(min(error.retry_after or 2, 60))
                continue
            answered_at, is_idle = time.monotonic(), not work_in(queue)
            if is_last and (self.blocked or not work_in(queue)):
                return
            if not has_landed:
                self.stop.wait(poll)
                poll = min(poll * 1.2, LONGEST_POLL)

    def _queue(self) -> MergeQueue:
        return self.client.get_merge_queue(project=self.project)

    def _is_due(self, queue: MergeQueue) -> bool:
        work, blocked, now = work_in(queue), self.blocked, time.monotonic()
        if blocked and not work:
            self._unblock()
        if not work or queue.lander:
            return False
        if not blocked or work != blocked.work or now >= blocked.since + blocked.pause:
            return True
        if now < blocked.looked_at + LOOK_SECONDS:
            return False
        blocked.looked_at = now
        with suppress(MachineFault):
            return self.workspaces.base.fetch().commit != blocked.tip
        return False

    def _take_a_turn(self) -> bool:
        """Returns whether it emptied the queue."""
        with holding(self.client, DUTY, self.project, self.duty_seconds) as duty:
            if not duty:
                return False
            self.blocked = None
            try:
                return self._land_all(duty)
            except DutyLost:
                self.say("The landing duty has passed on.")
            except Interrupted:
                with suppress(TallyError):
                    self._reporter(duty).testing([])
        return False

    def _reporter(self, duty: HeldDuty) -> Reporter:
        return Reporter(self.client, self.project, duty.fence, self.workspaces, self.say)

    def _land_all(self, duty: HeldDuty) -> bool:
        watch = partial(duty.watch, self.stop)
        reporter, conflicts = self._reporter(duty), Counter[frozenset[str]]()
        while work := work_in(queue := self._queue()):
            watch()
            try:
                if Round(reporter, self.memory, watch).run(queue):
                    self._unblock()
            except (MachineFault, GitFailed) as fault:
                self._block(reporter, fault, work)
                return False
            except TallyError as error:
                if error.code == "NO_LEASE":
                    raise DutyLost from None
                # A person acted on a task meanwhile, unless the same queue is refused each time.
                conflicts[work] += 1
                if error.code != "CONFLICT" or conflicts[work] > MAX_CONFLICTS:
                    raise
                self.say(one_line(error.message))
        self._unblock()
        return True

    def _block(self, reporter: Reporter, fault: TallyError, work: frozenset[str]) -> None:
        with suppress(TallyError):
            reporter.testing([])
        self._pause = min(self._pause * 2 or self.first_pause, LONGEST_PAUSE)
        base, now = self.workspaces.base, time.monotonic()
        tip = base.repository.git.commit(base.ref)
        self.say(inert(fault.message))
        if isinstance(fault, NothingToFetch):
            self.trouble.clear()
        else:
            self.trouble.report("stuck", fault.message, time.time() + self._pause)
        self.blocked = Blocked(fault.message, work, tip, self._pause, now, now)

    def _unblock(self) -> None:
        self.blocked, self._pause = None, 0
        self.trouble.clear()
