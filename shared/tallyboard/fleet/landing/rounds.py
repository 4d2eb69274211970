"""One round of landing: read the queue and the base, and take the next step.

A round keeps nothing that the next one needs, so any lander can run that one.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tallyboard.board.landing.candidates import LandingCandidate
from tallyboard.board.landing.queue import MergeQueue, QueuedChange
from tallyboard.core.errors import TallyError, is_passing
from tallyboard.fleet.config import FILE_NAME, Land
from tallyboard.fleet.faults import MachineFault
from tallyboard.fleet.landing.blaming import Passed, Trial
from tallyboard.fleet.landing.comparing import NOT_COMPARED, changes_since
from tallyboard.fleet.landing.finding import find_commits
from tallyboard.fleet.landing.pushing import Pusher
from tallyboard.fleet.landing.reporting import Reporter
from tallyboard.fleet.landing.sorting import Sorter
from tallyboard.fleet.landing.stacking import Squash, Stacker
from tallyboard.fleet.landing.testing import Tester
from tallyboard.fleet.troubles import Trouble
from tallyboard.fleet.workspace.base import Base, Tip

ASK_AGAIN_SECONDS = 4


class NothingToFetch(MachineFault):
    """All that is queued names commits that cannot be found. Each has a trouble of its own."""


@dataclass
class Memory:
    """What only saves a lander work, from one round to the next."""

    tester: Tester
    unpushed: Passed | None = None
    """It passed, and its push was refused."""
    asked_at: dict[str, float] = field(default_factory=dict)
    """When the remote was last asked for each commit that it did not have."""
    put_off: dict[str, str] = field(default_factory=dict)
    """What the check said of each delivery that it asks to try later, though the base passes."""
    next_half: list[str] = field(default_factory=list)


def rules_of(base: Base, tip: Tip) -> Land:
    if not (land := tip.land):
        raise MachineFault(f"{base} has no {FILE_NAME} with [land]. Commit it there, and push.")
    if (land.remote, land.base) != (base.remote.name if base.remote else "", base.name):
        raise MachineFault(
            f"{FILE_NAME} on {base} names another remote or base than this checkout's does. Bring "
            "the checkout up to date, and start again."
        )
    return land


@dataclass
class Round:
    reporter: Reporter
    memory: Memory
    watch: Callable[[], None]

    def __post_init__(self) -> None:
        self.base = self.reporter.workspaces.base
        self.pusher = Pusher(self.base)

    def run(self, queue: MergeQueue) -> bool:
        """Returns whether the base moved. Raises `MachineFault` if nothing can land for now."""
        reporter, workspaces = self.reporter, self.reporter.workspaces
        if queue.lands_on != str(self.base) and queue.candidate:
            raise MachineFault(f"A push to {queue.lands_on} is unsettled. Run `tally land` for it.")
        changes = [*queue.items, *queue.redone]
        branches = [workspaces.branch_of(each.task, each.task_id) for each in changes]
        self.base.fetch_history()
        if self.base.remote:
            self.base.remote.fetch(
                self.base.refspec, self.pusher.refspec, *(x.refspec for x in branches)
            )
        if queue.candidate:
            reporter.say(f"Settling the push of {queue.candidate.commit[:10]}.")
            if landed := self._finish(queue.candidate):
                workspaces.tidy(reporter.client, everywhere=True)
            return landed
        rules = rules_of(self.base, tip := self.base.last_seen())
        if (queue.lands_on, queue.review, queue.mode) != (str(self.base), rules.review, rules.mode):
            reporter.client.start_landing(
                project=reporter.project, base=str(self.base), review=rules.review, mode=rules.mode
            )
            return False
        for ticket in self.pusher.tickets():
            self.pusher.withdraw(ticket)
        stacker, found = Stacker(self.base.repository, tip.commit), self._find(changes)
        for change in queue.redone:
            here, approved = _whole(change, found), found.get(change.earlier_commit or "")
            diff = changes_since(stacker, here, approved) if here and approved else NOT_COMPARED
            reporter.compared(change, diff)
        items = [here for change in queue.items if (here := _whole(change, found))]
        if queue.redone:
            return False
        if not items:
            numbers = ", ".join(str(each.task) for each in queue.items)
            raise NothingToFetch(f"The commit of task {numbers} cannot be fetched.")
        return self._test_and_land(Sorter(stacker, reporter, rules.protect), tip, self._due(items))

    def _due(self, items: list[QueuedChange]) -> list[QueuedChange]:
        """Those that were put off wait for the others, and then for the lander's pause."""
        put_off = self.memory.put_off
        if due := [each for each in items if each.delivery_id not in put_off]:
            return due
        self.memory.put_off = {}
        numbers = ", ".join(str(each.task) for each in items)
        said = put_off[items[0].delivery_id]
        raise MachineFault(f"Task {numbers} cannot be checked for now, and is not blamed. {said}")

    def _find(self, changes: list[QueuedChange]) -> dict[str, str]:
        asked_at, now = self.memory.asked_at, time.monotonic()
        names = {name for x in changes for name in (x.commit, x.earlier_commit) if name}
        due = {x for x in names if x not in asked_at or now - asked_at[x] > ASK_AGAIN_SECONDS}
        found = find_commits(self.base, names, due)
        where = f"on {self.base.remote.name}" if self.base.remote else "in this repository"
        for change in changes:
            name = f"landing-task-{change.task}"
            trouble = Trouble(self.reporter.client, name, self.reporter.project, change.task)
            if change.commit in found and change.commit in asked_at:
                trouble.clear()
            elif change.commit in due - found.keys() and not change.earlier_commit:
                why = f"Task {change.task} cannot land: its commit {change.commit} is not {where}."
                trouble.report("stuck", f"{why} Have {change.agent} push it, or reject the task.")
        self.memory.asked_at = {x: now if x in due else asked_at[x] for x in names - found.keys()}
        return found

    def _test_and_land(self, sorter: Sorter, tip: Tip, items: list[QueuedChange]) -> bool:
        if not (stack := sorter.batch(items)):
            return False
        passed, self.memory.unpushed = self.memory.unpushed, None
        same = passed and passed.onto == tip.commit and _ids(passed.stack) == _ids(stack)
        if not same:
            known = self.memory.put_off, self.memory.next_half
            trial = Trial(sorter, self.memory.tester, tip, self.watch, self._report_flaky, *known)
            passed = trial.run(stack, items)
        return self._land(passed) if passed else False

    def _report_flaky(self, reason: str) -> None:
        self.reporter.say(reason.partition("\n")[0])
        Trouble(self.reporter.client, "flaky-check", self.reporter.project).report("flaky", reason)

    def _land(self, passed: Passed) -> bool:
        self.watch()
        ticket = self.pusher.new_ticket(passed.stack[-1].commit)
        try:
            candidate = self.reporter.record(passed.onto, passed.stack, passed.check, ticket)
        except TallyError as error:
            if not is_passing(error):  # Otherwise it may have been recorded, and can be finished.
                self.pusher.withdraw(ticket)
            raise
        self.memory.unpushed = passed
        if not self._finish(candidate):
            return False
        self.memory.unpushed = None
        self.reporter.landed(passed.stack)
        return True

    def _finish(self, candidate: LandingCandidate) -> bool:
        landed, refusal = self.pusher.finish(candidate)
        self.reporter.settle(candidate, landed)
        if refusal:
            raise refusal
        if not landed:
            self.reporter.say(f"{self.base} moved meanwhile, so the batch is made again.")
        return landed


def _whole(change: QueuedChange, found: dict[str, str]) -> QueuedChange | None:
    commit = found.get(change.commit)
    return change.model_copy(update={"commit": commit}) if commit else None


def _ids(stack: list[Squash]) -> list[tuple[str, str, str | None]]:
    return [(x.change.delivery_id, x.change.title, x.change.approved_by) for x in stack]
