"""Merging in what a task builds on: the base, and commits of the tasks that it waits on.

A project that lands has those on its base.
"""

from collections.abc import Mapping

from tallyboard.board.tasks.models import Delivery, Task
from tallyboard.client.client import Client
from tallyboard.client.git import GitFailed
from tallyboard.core.wording import some_of
from tallyboard.fleet.faults import AttemptFailed
from tallyboard.fleet.workspace.merged import Branch, commit_of
from tallyboard.fleet.workspace.repository import Git, Repository, trusting_times

Upstream = list[tuple[Task, Delivery]]


def merge(git: Git, commit: str, message: str) -> list[str]:
    """Returns the files that conflict, with the merge left in progress."""
    options = "--ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures", "--no-autostash"
    try:
        with trusting_times(git.git_dir / "index"):
            git("merge", "--quiet", "--commit", "--no-squash", *options, "-m", message, commit)
    except GitFailed:
        if not (conflicts := git.names("diff", "-z", "--name-only", "--diff-filter=U")):
            raise
        return conflicts
    return []


def stray_base(git: Git, bases: Mapping[int, str], earlier: str, tip: str) -> str | None:
    """What the earlier work was made on, if the base has dropped that, or it is a partial base."""
    latest_first = (git.commit(bases[fence]) for fence in sorted(bases, reverse=True))
    old = next((each for each in latest_first if each and git.reaches(earlier, each)), None)
    return old if old and not git.reaches(tip, old) else None


def missing_upstream(client: Client, task: Task, repository: Repository, tip: str) -> Upstream:
    """The accepted commits that `tip` lacks, looking through tasks that made none."""
    found, seen, waiting = [], {task.id}, [task]
    while waiting:
        blocking = waiting.pop().id
        for upstream in client.each(client.list_tasks, blocking=blocking, status="accepted"):
            elsewhere = upstream.project != task.project or (
                task.repo and upstream.repo and upstream.repo != task.repo
            )
            if upstream.id in seen or elsewhere:
                continue
            seen.add(upstream.id)
            deliveries = client.each(client.list_deliveries, task=upstream.id)
            accepted = next((each for each in deliveries if each.is_result), None)
            if accepted and accepted.commit:
                found.append((upstream, accepted))
            else:
                waiting.append(upstream)
    if found:
        base = Branch(repository.root, tip)
        found = [pair for pair in found if not base.holds(client, pair[1])]
    return sorted(found, key=lambda pair: (pair[1].delivered_at, pair[0].number))


def merge_upstream(git: Git, upstream: Upstream, trusting: bool) -> None:
    for task, delivery in upstream:
        what = f"The commit {delivery.commit} of task {task.number}"
        if delivery.untrusted and not trusting:
            advice = "Merge it into the base, or use --from-guests."
            raise AttemptFailed(f"{what} is a guest's. {advice}")
        if not (commit := commit_of(git.folder, delivery)):
            raise AttemptFailed(f"{what} is not in this repository. Fetch it.")
        if conflicts := merge(git, commit, f"Merge task {task.number}"):
            raise AttemptFailed(
                f"{what} conflicts with the base or another upstream commit, in "
                f"{some_of(conflicts, 20)}. Merge it into the base by hand."
            )
