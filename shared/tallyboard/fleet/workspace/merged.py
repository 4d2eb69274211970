"""Telling whether a delivery's work has reached a branch."""

import re
from itertools import takewhile
from pathlib import Path

from tallyboard.board.tasks.artifacts import unless_redacted
from tallyboard.board.tasks.models import Delivery
from tallyboard.client.client import Client
from tallyboard.client.git import ask_git, common_dir, find_commit, git, git_bytes
from tallyboard.core.errors import TallyError

# One form for every diff, whatever the user's configuration, so that patch ids compare.
DIFF = (
    *("--patch", "--binary", "--unified=3", "--no-renames", "--diff-algorithm=myers"),
    *("--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/"),
)
CLOCK_SKEW_SECONDS = 86400


def commit_of(folder: Path, delivery: Delivery) -> str | None:
    """The delivered commit, if it is here. Only a hash will do: a name such as `main` can move."""
    named = delivery.commit or ""
    commit = re.fullmatch(r"[0-9a-fA-F]{7,64}", named) and find_commit(folder, named)
    return commit if commit and commit.startswith(named.lower()) else None


class Branch:
    """A branch as it stands now."""

    def __init__(self, folder: Path, name: str) -> None:
        common_dir(folder)
        if not (tip := find_commit(folder, name)):
            raise TallyError("NOT_FOUND", f"There is no commit {name!a} here. Check --base.")
        self.folder = folder
        self.tip = tip
        branch = ask_git(folder, "symbolic-ref", "--short", "HEAD") if name == "HEAD" else name
        self.name = branch or tip
        self._patches: dict[int, set[str]] = {}

    def merged_delivery(self, client: Client, task: str | int) -> Delivery | None:
        """The task's newest pending delivery that is trusted, and whose work is on the branch."""
        for delivery in client.each(client.list_deliveries, task=task):
            is_eligible = delivery.pending and not delivery.untrusted
            if is_eligible and self.holds(client, delivery) and self._is_work(client, delivery):
                return delivery
        return None

    def _is_work(self, client: Client, delivery: Delivery) -> bool:
        """A delivery that changes nothing can name a commit that the branch had all along."""
        commit = commit_of(self.folder, delivery)
        if not (commit and self._reaches(self.tip, commit)) or self._has_patch(client, delivery):
            return True
        details = client.get_task(task=delivery.task_id)
        claims = [x.claimed_at for x in details.leases if x.claimed_at <= delivery.delivered_at]
        began = max(claims, default=details.task.created_at)
        made = int(git(self.folder, "show", "--no-patch", "--format=%ct", commit))
        return made > began or self._merged_since(commit, began)

    def _merged_since(self, commit: str, moment: int) -> bool:
        """Whether the branch's own log shows a merge bringing it."""
        form = ("--walk-reflogs", "--date=unix", "--format=%H %gd %gs")
        moves = (ask_git(self.folder, "log", *form, self.name, "--") or "").splitlines()
        arrival = None
        for move in takewhile(lambda line: self._reaches(line.split()[0], commit), moves):
            arrival = re.search(r"@\{(\d+)\} (\w+)", move)
            if not arrival or int(arrival[1]) < moment:
                return False
        return bool(arrival and arrival[2] == "merge")

    def _reaches(self, tip: str, commit: str) -> bool:
        return ask_git(self.folder, "merge-base", "--is-ancestor", commit, tip) is not None

    def holds(self, client: Client, delivery: Delivery) -> bool:
        """Whether it was merged, rebased, cherry-picked or squashed onto the branch."""
        if commit := commit_of(self.folder, delivery):
            if self._reaches(self.tip, commit):
                return True
            marks = {line[0] for line in git(self.folder, "cherry", self.tip, commit).splitlines()}
            if marks == {"-"}:
                return True
        return self._has_patch(client, delivery)

    def _has_patch(self, client: Client, delivery: Delivery) -> bool:
        if delivery.verify_mode != "stored":
            return False
        stored = unless_redacted(client.get_artifact, delivery.content_sha256)
        patches = self._patch_ids(stored.data()) if stored else set()
        return bool(patches) and patches <= self._patches_since(delivery.delivered_at)

    def _patches_since(self, moment: int) -> set[str]:
        since = moment - moment % CLOCK_SKEW_SECONDS - CLOCK_SKEW_SECONDS
        if since not in self._patches:
            log = ("log", "--no-merges", "--format=commit %H", f"--since=@{since}", *DIFF)
            self._patches[since] = self._patch_ids(git_bytes(self.folder, *log, self.tip, "--"))
        return self._patches[since]

    def _patch_ids(self, patches: bytes) -> set[str]:
        lines = git(self.folder, "patch-id", "--stable", stdin=patches).splitlines()
        return {line.split()[0] for line in lines}
