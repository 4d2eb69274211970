"""Whether an issue's text is an instruction: a writer wrote it, or labelled it as it stands."""

from tallyboard.fleet.backlogs.mirror import FINISHED, Known, short_digest
from tallyboard.fleet.backlogs.prose import visible
from tallyboard.fleet.forges.records import ForgeIssue
from tallyboard.fleet.tracker.link import Link

SLACK_SECONDS = 1


def is_trusted(link: Link, issue: ForgeIssue, known: Known | None) -> bool:
    """No forge says what an issue's text was at a time, only when it last changed in any way."""
    forge = link.forge
    is_as_vouched = known and _vouched(known) == short_digest(issue.title, visible(issue.body))
    is_reopened = known and known.memo.status in FINISHED
    if (is_as_vouched and not is_reopened) or forge.may_write(issue.user):
        return True
    events = [each for each in forge.events(issue.number) if forge.may_write(each.actor)]
    label = link.tracker.label.casefold()
    acts = [x.at for x in events if x.label.casefold() == label]
    acts += [x.at for x in events if x.kind == "reopened" and is_as_vouched]
    return (issue.updated_at or 0) <= max(acts, default=-SLACK_SECONDS - 1) + SLACK_SECONDS


def is_withdrawn_by_a_stranger(link: Link, issue: ForgeIssue) -> bool:
    """Its author can close it, and that is no verdict on any work."""
    if link.forge.may_write(issue.user):
        return False
    closers = [each.actor for each in link.forge.events(issue.number) if each.kind == "closed"]
    return any(x.login == issue.user.login for x in closers[-1:])


def _vouched(known: Known) -> str | None:
    """Whoever imported a task from a file, or trusted it on the board, vouched for its text."""
    task, memo = known
    if memo.vouched or task.untrusted:
        return memo.vouched
    return memo.fields.get("untrusted") or short_digest(task.title, visible(task.body))
