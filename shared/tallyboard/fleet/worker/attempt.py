"""One attempt at one task: run the command, check its result, and deliver it."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from tallyboard.board.briefing.bundle import Bundle
from tallyboard.board.plans.budgets import Purpose
from tallyboard.board.plans.runs import expand_run
from tallyboard.board.tasks.artifacts import encode
from tallyboard.board.tasks.models import Task
from tallyboard.client.binding import connection_of
from tallyboard.client.client import Client
from tallyboard.client.git import GitFailed
from tallyboard.core.errors import TallyError
from tallyboard.core.terminal import inert
from tallyboard.fleet.checks import Shell
from tallyboard.fleet.faults import AttemptFailed, CommandFailed, Interrupted, MachineFault, Outage
from tallyboard.fleet.worker import judging
from tallyboard.fleet.worker.calls import Calls, usual_tier
from tallyboard.fleet.worker.checking import Checking
from tallyboard.fleet.worker.log import Log
from tallyboard.fleet.worker.planning import plan_run
from tallyboard.fleet.worker.prompt import REPLIED, handing_back, prompt, situation, trusted_only
from tallyboard.fleet.worker.recipe import Recipe
from tallyboard.fleet.worker.renewal import LeaseLost, Renewal, Stopped
from tallyboard.fleet.worker.result_file import Reported, read_result
from tallyboard.fleet.worker.scratch import scratch_folder
from tallyboard.fleet.workspace.branches import name_of
from tallyboard.fleet.workspace.workspace import Workspace

T = TypeVar("T")

MAX_SUMMARY = 2000


class Asked(Exception):
    """The command left a question in $TALLY_RESULT."""


class Gated(Exception):
    """A gate holds the task, so what is decided there must reach another attempt."""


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
    reported: Reported = field(default_factory=Reported)
    workspace: Workspace | None = None
    fault: MachineFault | None = None
    """Why its work could not be pushed."""

    def __post_init__(self) -> None:
        recipe, name = self.recipe, name_of(self.task.number, self.task.id)
        self.log = Log(recipe.home, f"{name}-{self.fence}", None if recipe.is_guest else self._send)
        self.shell = Shell(
            recipe.environment | {"TALLY_TASK_ID": self.task.id},
            recipe.mask,
            recipe.policy.timeout or None,
            self._watch,
            self.log.write,
            recipe.verbose,
        )

    def run(self) -> str:
        """Returns how it ended. However it ends, its work has been saved and its log sent."""
        try:
            with scratch_folder() as scratch:
                return self._run(scratch)
        except GitFailed as failure:
            raise AttemptFailed(failure.message) from None
        except FileNotFoundError as missing:
            raise AttemptFailed(f"The command removed {missing.filename}.") from None
        finally:
            self.log.close()
            try:
                if self.workspace:
                    self.workspace.close()
            except MachineFault as fault:
                self.fault = fault

    def _run(self, scratch: Path) -> str:
        recipe, task, result = self.recipe, self.task, scratch / "result.json"
        bundle = self.client.get_bundle(task=task.id, max_tokens=recipe.policy.context_tokens)
        if not (recipe.from_guests or recipe.is_guest):
            bundle = trusted_only(bundle)
        variables = {"TALLY_RESULT": str(result), "TALLY_REASON": bundle.task.reason}
        self.shell = replace(self.shell, environment=self.shell.environment | variables)
        checking = Checking(recipe, self.shell, self.log)
        role = bundle.plan.role if bundle.plan and bundle.plan.kind == "run" else None
        combines = role == "answer" and bool(bundle.upstream)
        found = [] if role == "planning" or combines else self._prepare(bundle, checking)
        workspace, calls = self.workspace, self._calls(bundle, scratch)
        self.log.section("command")
        if role == "planning":
            return self._expand(calls)

        is_command = recipe.policy.tiers[calls.tier].cmd is not None
        hand_back = REPLIED
        if is_command and (workspace or not role):
            hand_back = handing_back(bool(workspace), str(result))
        asked = prompt(bundle, hand_back, False, *found)
        output = content = self._work(calls, "synthesise" if combines else "work", asked, result)
        fields: dict[str, Any] = {"model": calls.model, "summary": self.reported.summary}
        if workspace:
            content = self._commit(workspace, calls, output, fields)
        (printed := scratch / "output").write_bytes(output)
        if check := checking.run(self.shell, printed, workspace):
            fields["check"] = check
            self.reported = self.reported.model_copy(update=self._read(result).given())
        fields = self.reported.model_dump(include={"url", "commit", "notes", "usage"}) | fields
        if role:
            content = self._review(calls, content, role == "answer" and "branch" not in fields)
            fields["notes"] = " ".join([*self.remarks, fields["notes"] or ""])
        if workspace:
            workspace.push()
        return self._deliver(content, fields)

    def _prepare(self, bundle: Bundle, checking: Checking) -> list[str]:
        """Open the workspace, if there is to be one. Returns what the agent should know of it."""
        if not (workspaces := self.recipe.workspaces):
            return []
        self.workspace, checking.tip = workspaces.open(
            self.client, self.task, self.fence, bundle.task.starts_after, self.recipe.from_guests
        )
        workspace, notes = self.workspace, self.workspace.notes
        self.shell = self.shell.inside(workspace.worktree)
        trouble = checking.set_up(self.shell, workspace)
        workspace.begin()
        return [situation(notes["continues"], notes["conflicts"], notes.get("unrelated")), trouble]

    def _calls(self, bundle: Bundle, scratch: Path) -> Calls:
        recipe, workspace = self.recipe, self.workspace
        return Calls(
            self.client,
            recipe.policy,
            bundle,
            self.fence,
            usual_tier(bundle, recipe.policy, recipe.roster),
            scratch,
            self.shell,
            workspace.worktree.repository.subfolder if workspace else "",
            is_in_workspace=workspace is not None,
            on_the_record=not recipe.is_guest,
        )

    def _work(self, calls: Calls, purpose: Purpose, asked: str, result: Path) -> bytes:
        """A question stands, whatever status the command exits with."""
        try:
            output = calls.make(purpose, asked)
        except (CommandFailed, Outage, Stopped):
            with suppress(AttemptFailed):
                self.reported = self._read(result)
            if not self.reported.question:
                raise
        else:
            self.reported = self._read(result)
        if self.reported.question:
            raise Asked
        return output

    def _read(self, result: Path) -> Reported:
        return read_result(result, self.shell.mask)

    def _commit(
        self, workspace: Workspace, calls: Calls, output: bytes, fields: dict[str, Any]
    ) -> bytes:
        """Returns the content to deliver, and adds to its `fields`."""
        output = self.shell.mask.clean(output)
        said = inert(output.decode(errors="replace")).strip()
        summary = self.reported.summary or _end_of(said)
        workspace.save(summary)
        if workspace.problems:
            raise AttemptFailed(" ".join(workspace.problems))
        self.remarks += workspace.remarks
        if not (change := workspace.change()):
            if said or self.reported.summary or self.reported.url or self.reported.commit:
                return output
            errors = calls.last_run.said if calls.last_run else ""
            raise CommandFailed(
                f"The command changed nothing and printed nothing.\n{errors}".strip()
            )
        base, diff = change
        fields |= {"commit": workspace.notes["saved"], "branch": str(workspace.branch)}
        fields |= {"base": base, "summary": summary}
        return diff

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
        self.log.section("judge")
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

    def _watch(self) -> None:
        if self.stop.is_set():
            raise Interrupted
        self.renewal.check()

    def _send(self, offset: int, text: str) -> None:
        sent = self.client.append_log(task=self.task.id, fence=self.fence, offset=offset, text=text)
        self.renewal.hear(sent.stop)

    def _deliver(self, data: bytes, fields: dict[str, Any]) -> str:
        content, encoding = encode(data)
        fields = {name: value for name, value in fields.items() if value}
        fields |= {"task": self.task.id, "fence": self.fence, "encoding": encoding}
        self.undelivered = None if "branch" in fields else data
        delivered = self._insist(lambda client: client.deliver_task(content=content, **fields))
        self.undelivered = None
        if not data:
            self.remarks.append("The command printed nothing.")
        return "accepted" if delivered.status == "accepted" else "delivered"

    def _insist(self, hand_back: Callable[[Client], T]) -> T:
        """Finished work is worth waiting for, while the board is down and the lease is live."""
        self.log.flush()
        client = self.client.with_idempotency_key(secrets.token_hex(16))
        while True:
            try:
                return hand_back(client)
            except TallyError as error:
                if stop := error.details.get("stop"):
                    raise Stopped(stop) from None
                if (gate := error.details.get("gate_status")) == "pending":
                    raise Gated from None
                if error.code in ("INVALID_BODY", "TOO_LONG") or gate == "rejected":
                    raise AttemptFailed(f"The result was refused: {error.message}") from None
                if error.code in ("NO_LEASE", "LEASE_EXPIRED", "NOT_FOUND"):
                    raise LeaseLost(error.message) from None
                if error.status < 429:
                    raise
            self._watch()
            time.sleep(1)


def _end_of(said: str) -> str:
    """An agent ends with its summary."""
    if len(said) <= MAX_SUMMARY:
        return said
    end = said[-MAX_SUMMARY:]
    return "…\n" + (end.partition("\n")[2] or end)
