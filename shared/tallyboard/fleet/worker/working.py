"""The middle of an attempt: the agent works, and its work is committed and checked.

A command has one turn. An ACP agent has more: for a failed check, for news of its task, and for
the entries on files that it turned out to change.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tallyboard.core.errors import TallyError
from tallyboard.core.terminal import inert
from tallyboard.fleet.faults import AttemptFailed, CommandFailed, Outage
from tallyboard.fleet.worker import prompt as prompts
from tallyboard.fleet.worker.calls import BudgetSpent, Calls
from tallyboard.fleet.worker.checking import Checking, TryAgain
from tallyboard.fleet.worker.executing import Execution
from tallyboard.fleet.worker.log import Log
from tallyboard.fleet.worker.news import News
from tallyboard.fleet.worker.recall import Recall
from tallyboard.fleet.worker.renewal import Renewal, Stopped
from tallyboard.fleet.worker.result_file import Reported, read_result
from tallyboard.fleet.worker.venue import refusals
from tallyboard.fleet.workspace.workspace import Workspace

MAX_SUMMARY = 2000
UNREAD_ENTRIES = (
    "Its turn to read the entries on its files failed, so this is the work before that."
)


class Asked(Exception):
    """The command left a question in $TALLY_RESULT."""


class Done(NamedTuple):
    content: bytes
    fields: dict[str, Any]
    """The delivery's."""
    remarks: list[str]


@dataclass
class Working:
    calls: Calls
    checking: Checking
    workspace: Workspace | None
    log: Log
    renewal: Renewal
    news: News | None
    recall: Recall
    tell: Callable[[Reported], None]
    """Gets what is in $TALLY_RESULT, however the work ends."""
    _reported: Reported = field(default_factory=Reported)
    _has_recalled: bool = False

    def run(self, execution: Execution, found: list[str], is_a_reply: bool) -> Done:
        """`found` is what the agent should know of its workspace."""
        bundle, hand_back = self.calls.bundle, self._hand_back(execution, is_a_reply)
        asked = prompts.prompt(bundle, hand_back, False, *found)
        if not execution.executor.speaks_acp:
            return self._finish(execution, self._turn(execution, asked), is_last=True)
        reminder = prompts.prompt(prompts.without_what_it_knows(bundle), hand_back, False, *found)
        output, retries = self._turn(execution, asked, reminder), self.calls.policy.check_retries
        mended, fallback = None, None
        while True:
            if not (more := self._news()):
                try:
                    done = self._finish(execution, output, is_last=not retries)
                    done.fields["mended"] = mended
                    more = self._news() if "check" in done.fields else None
                    if not more:
                        more, fallback = self._unseen_entries(), done
                    if not more:
                        return done
                except TryAgain as failure:
                    retries, mended = retries - 1, _end_of(str(failure))
                    more = f"{prompts.CHECK_FAILED}\n\n{failure}\n\n{self._news() or ''}"
                if self.workspace:
                    self.workspace.go_on()
            self.log.section("agent")
            try:
                output = self._turn(execution, f"{more.rstrip()}\n\n{prompts.SAY_IT_ALL}") or output
            except (AttemptFailed, Outage, BudgetSpent):
                if not (fallback and self.workspace):
                    raise
                self.workspace.keep_as_saved()
                fallback.remarks.append(UNREAD_ENTRIES)
                return fallback
            fallback = None

    def _hand_back(self, execution: Execution, is_a_reply: bool) -> str:
        venue, executor, in_worktree = self.calls.venue, execution.executor, bool(self.workspace)
        if executor.script is None or is_a_reply:
            return prompts.REPLIED
        if not (executor.speaks_acp and venue.identity):
            return prompts.handing_back(in_worktree, str(venue.result))
        may_run = None if venue.shell.box or "*" in venue.allowed else venue.allowed
        return prompts.handing_back_in_a_turn(in_worktree, self.calls.bundle.task.number, may_run)

    def _news(self) -> str | None:
        """Nothing once a cap is reached: the work as it stands is better than none."""
        with suppress(Stopped):
            self.renewal.cap.check()
            return self.news.take() if self.news else None
        return None

    def _unseen_entries(self) -> str | None:
        """For one more turn at the most, and none once a cap is reached."""
        with suppress(Stopped):
            self.renewal.cap.check()
            if self.workspace and not self._has_recalled:
                entries = self.recall.unseen(self.workspace)
                self._has_recalled = bool(entries)
                return prompts.recalled(entries)
        return None

    def _turn(self, execution: Execution, asked: str, reminder: str | None = None) -> bytes:
        """A question stands, whatever status the command exits with."""
        revision = self.news.task.revision if self.news else 0
        try:
            output = self.calls.make(execution, asked, revision, reminder)
        except (CommandFailed, Outage, Stopped):
            with suppress(AttemptFailed):
                self._read()
            if not self._reported.question:
                raise
        else:
            self._read()
        if self._reported.question:
            raise Asked
        if execution.executor.speaks_acp:  # It may have asked through its tools.
            with suppress(TallyError):
                self.renewal.renew()
            self.renewal.check()
        return output

    def _read(self) -> None:
        venue = self.calls.venue
        given = read_result(venue.result, venue.shell.mask).given()
        self._reported = self._reported.model_copy(update=given)
        self.tell(self._reported)

    def _finish(self, execution: Execution, output: bytes, is_last: bool) -> Done:
        venue, workspace = self.calls.venue, self.workspace
        done = Done(output, {"summary": self._reported.summary}, [])
        if workspace:
            done = self._commit(execution, workspace, output)
        elif execution.executor.speaks_acp and not output:
            raise CommandFailed("The agent ended its turn with nothing to say.")
        if self.news and execution.executor.speaks_acp:
            done.fields["revision"] = self.news.task.revision
        (printed := venue.scratch / "output").write_bytes(output)
        if self.checking.script and execution.executor.speaks_acp:
            venue.show("Running the check")
        if check := self.checking.run(venue.shell, printed, workspace, is_last):
            done.fields["check"] = check
            self._read()
            venue.meter.add_from(venue.result, only_if_new=True)
        return done

    def _commit(self, execution: Execution, workspace: Workspace, output: bytes) -> Done:
        reported, venue = self._reported, self.calls.venue
        output = venue.shell.mask.clean(output)
        said = inert(output.decode(errors="replace")).strip()
        summary = reported.summary or _end_of(said)
        workspace.save(summary, agent_waits=execution.executor.speaks_acp)
        if workspace.problems:
            raise AttemptFailed(" ".join(workspace.problems))
        if change := workspace.change():
            fields = {"commit": workspace.notes["saved"], "branch": str(workspace.branch)}
            return Done(
                change[1], fields | {"base": change[0], "summary": summary}, workspace.remarks
            )
        if venue.refused:
            raise CommandFailed(
                "The agent changed nothing. Turn the sandbox on, or add to `allow`.\n"
                + refusals(venue.refused)
            )
        if said or reported.summary or reported.url or reported.commit:
            return Done(output, {"summary": reported.summary}, workspace.remarks)
        errors = execution.last_run.said if execution.last_run else ""
        raise CommandFailed(f"The command changed nothing and printed nothing.\n{errors}".strip())


def _end_of(said: str) -> str:
    """An agent ends with its summary."""
    if len(said) <= MAX_SUMMARY:
        return said
    end = said[-MAX_SUMMARY:]
    return "…\n" + (end.partition("\n")[2] or end)
