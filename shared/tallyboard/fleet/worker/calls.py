"""One attempt's model calls. Each is reserved on the board first, if its plan counts them."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tallyboard.board.briefing.bundle import Bundle
from tallyboard.board.plans.budgets import Fate, Purpose
from tallyboard.board.routing.roster import TIERS, Roster, Tier
from tallyboard.board.tasks.deliveries import MAX_CONTENT_BYTES
from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.fields import KIB
from tallyboard.fleet.checks import Shell
from tallyboard.fleet.command import Ran
from tallyboard.fleet.faults import AttemptFailed
from tallyboard.fleet.worker import chat
from tallyboard.fleet.worker.policy import Policy
from tallyboard.fleet.worker.prompt import fates
from tallyboard.fleet.worker.renewal import LeaseLost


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
    scratch: Path
    shell: Shell
    subfolder: str
    is_in_workspace: bool
    """There, what a command prints is only its summary, and may be of any length."""
    on_the_record: bool
    """False for a guest, who has no budget to reserve from."""
    last_run: Ran | None = None

    @property
    def tier(self) -> Tier:
        """One up for each setback."""
        return self.tier_after(self.bundle.task.setbacks)

    @property
    def model(self) -> str | None:
        return self.policy.tiers[self.tier].label

    def tier_after(self, setbacks: int) -> Tier:
        return TIERS[min(TIERS.index(self.usual) + setbacks, len(TIERS) - 1)]

    def make(self, purpose: Purpose, prompt: str) -> bytes:
        # The cheapest model would pass its own work too easily.
        tier: Tier = "capable" if purpose == "judge" and self.tier == "cheap" else self.tier
        executor, deadline = self.policy.tiers[tier], self._reserve(purpose, tier)

        def watch() -> None:
            self.shell.watch()
            if time.monotonic() > deadline:
                raise BudgetSpent("The plan's budget of seconds is spent.")

        if executor.cmd is None:
            return chat.ask(executor, self.policy, prompt, watch).encode(errors="replace")
        (text := self.scratch / "task.md").write_text(prompt, encoding="utf-8")
        output = bytearray()
        self.last_run = replace(self.shell, watch=watch).run(
            "command",
            executor.cmd,
            self.subfolder,
            text,
            partial(self._collect, output),
            TALLY_PURPOSE=purpose,
            TALLY_TIER=tier,
        )
        self.last_run.require()
        return bytes(output)

    def _collect(self, output: bytearray, chunk: bytes) -> None:
        output += chunk
        if len(output) > MAX_CONTENT_BYTES and not self.is_in_workspace:
            del output[:]
            raise AttemptFailed(
                f"The command printed more than {MAX_CONTENT_BYTES // KIB} KiB, the most that a "
                "delivery holds. Print a summary, and give the rest a `url` in $TALLY_RESULT."
            )
        del output[:-MAX_CONTENT_BYTES]

    def ask(self, purpose: Purpose, prompt: str) -> str:
        return self.make(purpose, prompt).decode(errors="replace")

    def _reserve(self, purpose: Purpose, tier: Tier) -> float:
        """Returns when the call must end by."""
        bundle, tiers = self.bundle, self.policy.tiers
        is_news = bundle.trimmed or bundle.omitted or tiers[self.tier] != tiers[self.usual]
        plan, is_command = bundle.plan, tiers[tier].cmd is not None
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
