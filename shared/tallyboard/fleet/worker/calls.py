"""One attempt's model calls. Each is reserved on the board first, if its plan counts them."""

import math
import time
from contextlib import closing
from dataclasses import dataclass
from typing import cast

from tallyboard.board.briefing.bundle import Bundle
from tallyboard.board.plans.budgets import Fate, Purpose
from tallyboard.board.routing.roster import TIERS, Roster, Tier
from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError
from tallyboard.fleet.worker.executing import Execution
from tallyboard.fleet.worker.policy import Executor, Policy
from tallyboard.fleet.worker.prompt import fates
from tallyboard.fleet.worker.renewal import Cap, LeaseLost
from tallyboard.fleet.worker.saved_sessions import SavedSession
from tallyboard.fleet.worker.venue import Venue


class BudgetSpent(Exception):
    pass


def usual_tier(bundle: Bundle, policy: Policy, roster: Roster) -> Tier:
    lane, frame = bundle.task.lane or "", bundle.plan and bundle.plan.frame
    if lane in policy.lanes:
        return policy.lanes[lane]
    return roster.lanes[lane].tier if lane in roster.lanes else frame.tier if frame else "capable"


@dataclass
class Calls:
    client: Client
    policy: Policy
    bundle: Bundle
    fence: int
    usual: Tier
    venue: Venue
    cap: Cap
    is_in_workspace: bool
    """There, what a command prints is only its summary, and may be of any length."""
    on_the_record: bool
    """False for a guest, who has no budget to reserve from."""

    @property
    def tier(self) -> Tier:
        """One up for each setback."""
        return self.tier_after(self.bundle.task.setbacks)

    @property
    def model(self) -> str | None:
        return self.executor.label

    def tier_after(self, setbacks: int) -> Tier:
        return TIERS[min(TIERS.index(self.usual) + setbacks, len(TIERS) - 1)]

    @property
    def executor(self) -> Executor:
        return self.policy.tiers[self.tier]

    def execution(self, purpose: Purpose, saved: SavedSession | None = None) -> Execution:
        # The cheapest model would pass its own work too easily.
        tier: Tier = "capable" if purpose == "judge" and self.tier == "cheap" else self.tier
        executor = self.policy.tiers[tier]
        return Execution(
            self.venue, executor, self.policy, purpose, tier, self.is_in_workspace, saved
        )

    def make(
        self, execution: Execution, prompt: str, revision: int = 0, reminder: str | None = None
    ) -> bytes:
        """Each turn of a conversation counts as a call."""
        self.cap.check()
        deadline = self._reserve(cast(Purpose, execution.purpose), execution.tier)

        def watch() -> None:
            self.cap.check_in_a_turn()
            if time.monotonic() > deadline:
                raise BudgetSpent("The plan's budget of seconds is spent.")

        return execution.give(prompt, watch, revision, reminder)

    def ask(self, purpose: Purpose, prompt: str) -> str:
        with closing(self.execution(purpose)) as execution:
            return self.make(execution, prompt).decode(errors="replace")

    def _reserve(self, purpose: Purpose, tier: Tier) -> float:
        """Returns when the call must end by."""
        bundle, tiers = self.bundle, self.policy.tiers
        is_news = bundle.trimmed or bundle.omitted or tiers[self.tier] != tiers[self.usual]
        plan, is_command = bundle.plan, tiers[tier].script is not None
        counts = plan and (plan.budgeted or plan.kind == "run" or not is_command)
        if not (self.on_the_record and (counts or is_news)):
            return math.inf
        is_main = purpose in ("plan", "work", "synthesise")
        before = self.tier_after(max(bundle.task.setbacks - 1, 0))
        inputs: dict[str, Fate] = fates(bundle) if is_main else {}
        try:
            left = self.client.reserve_call(
                task=bundle.task.id,
                fence=self.fence,
                purpose=purpose,
                model=tiers[tier].label,
                tier=tier,
                escalated_from=before if is_main and before != tier else None,
                inputs=inputs,
            ).seconds_left
        except TallyError as error:
            if "budget" in error.details:
                raise BudgetSpent(error.message) from None
            if error.code in ("NO_LEASE", "LEASE_EXPIRED"):
                raise LeaseLost(error.message) from None
            raise
        return math.inf if left is None else time.monotonic() + left
