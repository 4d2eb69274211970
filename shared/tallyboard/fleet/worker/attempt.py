"""One attempt at one task: run the command, check its result, and deliver it."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from tallyboard.board.plans.runs import expand_run
from tallyboard.board.routing.roster import Roster
from tallyboard.board.tasks.artifacts import encode
from tallyboard.board.tasks.deliveries import MAX_CONTENT_BYTES
from tallyboard.board.tasks.models import Task
from tallyboard.client.binding import connection_of
from tallyboard.client.client import Client
from tallyboard.client.git import REDIRECTING, GitFailed
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.fields import KIB
from tallyboard.fleet.worker import judging
from tallyboard.fleet.worker.calls import Calls, usual_tier
from tallyboard.fleet.worker.command import AttemptFailed, Run, run
from tallyboard.fleet.worker.planning import plan_run
from tallyboard.fleet.worker.policy import Policy
from tallyboard.fleet.worker.prompt import REPLIED, handing_back, prompt, trusted_only
from tallyboard.fleet.worker.renewal import LeaseLost, Renewal
from tallyboard.fleet.worker.result_file import read_result
from tallyboard.fleet.worker.worktrees import Worktree, Worktrees

T = TypeVar("T")


class Interrupted(Exception):
    pass


@dataclass(frozen=True)
class Recipe:
    """How to work, as the user's flags chose it. Nothing in it comes from a task."""

    policy: Policy
    roster: Roster
    check: str | None
    environment: dict[str, str]
    worktrees: Worktrees | None
    is_guest: bool
    from_guests: bool
    revise: bool
    verbose: bool


@dataclass
class Attempt:
    client: Client
    recipe: Recipe
    task: Task
    fence: int
    renewal: Renewal
    stop: threading.Event
    undelivered: bytes | None = None
    """A finished result that the board does not have."""
    remarks: list[str] = field(default_factory=list)

    def run(self) -> str:
        """Returns how it ended."""
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="tally-")))
            try:
                return self._run(stack, scratch)
            except GitFailed as failure:
                raise AttemptFailed(failure.message) from None
            except FileNotFoundError as missing:
                raise AttemptFailed(f"The command removed {missing.filename}.") from None

    def _run(self, stack: ExitStack, scratch: Path) -> str:
        recipe, task, result = self.recipe, self.task, scratch / "result.json"
        bundle = self.client.get_bundle(task=task.id, max_tokens=recipe.policy.context_tokens)
        if not (recipe.from_guests or recipe.is_guest):
            bundle = trusted_only(bundle)
        role = bundle.plan.role if bundle.plan and bundle.plan.kind == "run" else None
        combines = role == "answer" and bool(bundle.upstream)
        tree = None
        if recipe.worktrees and role != "planning" and not combines:
            tree = stack.enter_context(
                recipe.worktrees.open(self.client, task, self.fence, recipe.from_guests)
            )
        command = partial(self._command, tree, {"TALLY_RESULT": str(result)})
        calls = Calls(
            self.client,
            recipe.policy,
            bundle,
            self.fence,
            usual_tier(bundle, recipe.policy, recipe.roster),
            scratch,
            partial(command, "command"),
            self._watch,
            on_the_record=not recipe.is_guest,
        )
        if role == "planning":
            return self._expand(calls)

        is_command = recipe.policy.tiers[calls.tier].cmd is not None
        hand_back = (
            handing_back(bool(tree), str(result)) if is_command and (tree or not role) else REPLIED
        )
        content = calls.make("synthesise" if combines else "work", prompt(bundle, hand_back))
        fields = read_result(result) | {"model": calls.model}
        change = tree.commit(task, content) if tree else None
        if recipe.check:
            (output := scratch / "output").write_bytes(content)
            check = command("check", recipe.check, output, None, {"TALLY_OUTPUT": str(output)})
            try:
                run(check, partial(self._watch, output))
            except AttemptFailed as failure:
                kept = f"\nThe rejected work is the commit {change[0]}." if change else ""
                raise AttemptFailed(f"{failure}{kept}") from None
            fields |= read_result(result)
        if tree and change:
            fields["commit"], content = change
        if role:
            content = self._review(calls, content, is_answer=role == "answer" and not change)
            fields["notes"] = " ".join([*self.remarks, str(fields.get("notes", ""))])
        if tree and change:
            tree.keep_branch = True
        return self._deliver(content, fields)

    def _command(
        self,
        tree: Worktree | None,
        variables: dict[str, str],
        label: str,
        script: str,
        stdin: Path,
        stdout: Path | None,
        more: dict[str, str],
    ) -> Run:
        recipe = self.recipe
        whole = recipe.environment | variables | more | {"TALLY_TASK_ID": self.task.id}
        return Run(
            label,
            script,
            folder=tree.path if tree else Path.cwd(),
            environment={k: v for k, v in whole.items() if not (tree and k in REDIRECTING)},
            stdin=stdin,
            stdout=stdout,
            timeout=recipe.policy.timeout or None,
            echo=recipe.verbose,
        )

    def _expand(self, calls: Calls) -> str:
        tasks, notes = plan_run(calls, self.recipe.roster)
        fields = {"plan": self.task.plan, "fence": self.fence, "notes": notes, "model": calls.model}
        planned = self._insist(
            lambda client: connection_of(client).call(expand_run, {**fields, "tasks": tasks})
        )
        waves = " → ".join(", ".join(wave) for wave in planned.waves[1:])
        self.remarks += [notes or f"Waves: {waves}."]
        return "planned"

    def _review(self, calls: Calls, content: bytes, is_answer: bool) -> bytes:
        """A run's result is judged before it is delivered, so no crash leaves it in between."""
        text, notes = content.decode(errors="replace"), list[str]()
        if is_answer:
            polished, notes = judging.polish(calls, text, self.recipe.revise)
            if polished != text:
                text, content = polished, polished.encode()
        try:
            self.remarks += [judging.judge(calls, text), *notes]
        except judging.Rejected as verdict:
            kept, encoding = encode(content)
            name = f"Failed result of attempt {self.fence}"
            self.client.put_artifact(task=self.task.id, content=kept, encoding=encoding, name=name)
            after = calls.tier_after(calls.bundle.task.setbacks + 1)
            escalation = f"\nEscalating from the {calls.tier} tier to the {after}."
            raise AttemptFailed(f"{verdict}{escalation * (after != calls.tier)}") from None
        return content

    def _watch(self, output: Path) -> None:
        if self.stop.is_set():
            raise Interrupted
        self.renewal.check()
        if output.stat().st_size > MAX_CONTENT_BYTES:
            raise AttemptFailed(
                f"The command printed more than {MAX_CONTENT_BYTES // KIB} KiB, the most that a "
                "delivery holds. Print a summary, and give the rest a `url` in $TALLY_RESULT."
            )

    def _deliver(self, data: bytes, fields: dict[str, Any]) -> str:
        content, encoding = encode(data)
        fields = {"task": self.task.id, "fence": self.fence, "encoding": encoding, **fields}
        self.undelivered = data
        delivered = self._insist(lambda client: client.deliver_task(content=content, **fields))
        self.undelivered = None
        if not data:
            self.remarks.append("The command printed nothing.")
        return "accepted" if delivered.status == "accepted" else "delivered"

    def _insist(self, hand_back: Callable[[Client], T]) -> T:
        """Finished work is worth waiting for, through an outage or a gate, under a live lease."""
        client = self.client.with_idempotency_key(secrets.token_hex(16))
        while True:
            try:
                return hand_back(client)
            except TallyError as error:
                gate = error.details.get("gate_status")
                if error.code in ("INVALID_BODY", "TOO_LONG") or gate == "rejected":
                    raise AttemptFailed(f"The result was refused: {error.message}") from None
                if error.code in ("NO_LEASE", "LEASE_EXPIRED", "NOT_FOUND"):
                    raise LeaseLost(error.message) from None
                if error.status < 429 and not gate:
                    raise
            if self.stop.is_set():
                raise Interrupted
            self.renewal.check()
            time.sleep(1)
