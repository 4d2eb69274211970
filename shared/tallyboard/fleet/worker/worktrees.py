"""A git worktree and branch for each attempt, so that the user's checkout is left alone."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tallyboard.board.tasks.deliveries import MAX_CONTENT_BYTES
from tallyboard.board.tasks.models import Delivery, Task
from tallyboard.client.client import Client
from tallyboard.client.git import GitFailed, ask_git, common_dir, git, git_bytes
from tallyboard.client.keyring import make_private_folder
from tallyboard.core.terminal import one_line
from tallyboard.fleet.worker.command import AttemptFailed
from tallyboard.fleet.worker.merged import DIFF, Branch, commit_of


@dataclass
class Worktree:
    path: Path
    branch: str
    identity: dict[str, str]
    start: str = ""
    """The base, with the upstream commits merged in."""
    keep_branch: bool = False

    def git(self, *args: str, stdin: bytes = b"") -> str:
        return git(self.path, "-c", "commit.gpgSign=false", *args, stdin=stdin, **self.identity)

    def commit(self, task: Task, output: bytes) -> tuple[str, bytes] | None:
        """Commit what the command left. Returns the commit and its diff, if anything changed."""
        self.git("add", "--all")
        if self.git("status", "--porcelain", "--ignore-submodules=dirty"):
            said = output.decode(errors="replace").replace("\0", "").strip()
            message = f"{one_line(task.title)}\n\n{said}\n\nTask: {task.id}\n"
            options = ("--no-verify", "--cleanup=whitespace", "--file=-")
            self.git("commit", *options, stdin=message.encode())
        commit = self.git("rev-parse", "HEAD")
        if not (diff := git_bytes(self.path, "diff", *DIFF, self.start, commit)):
            return None
        self.git("update-ref", f"refs/heads/{self.branch}", commit)  # If the command left it.
        if len(diff) > MAX_CONTENT_BYTES:
            summary = self.git("diff", "--stat", "--stat-count=500", self.start, commit)
            text = f"The diff is {len(diff):,} bytes, too long to deliver. See {commit}.\n{summary}"
            diff = text.encode(errors="replace")
        return commit, diff


class Worktrees:
    def __init__(self, repository: Path, base: str, home: Path, agent: str) -> None:
        self._repository = repository
        self._base = Branch(repository, base).name
        self._folder = home.resolve() / "worktrees"
        has_identity = all(ask_git(repository, "config", f"user.{x}") for x in ("name", "email"))
        self._identity = {
            f"GIT_{who}_{what}": value
            for who in ("AUTHOR", "COMMITTER")
            for what, value in (("NAME", agent), ("EMAIL", f"{agent}@tallyboard.invalid"))
            if not has_identity
        }

    @contextmanager
    def open(self, client: Client, task: Task, fence: int, trusting: bool) -> Iterator[Worktree]:
        base = Branch(self._repository, self._base)
        name = f"{task.number}-{task.id[-6:].lower()}"
        tree = Worktree(self._folder / f"{name}-{fence}", f"tally/{name}-{fence}", self._identity)
        make_private_folder(self._folder)
        with self._locked():
            for abandoned in self._folder.glob(f"{name}-*"):  # By a worker that was killed.
                self._remove(abandoned)
            add = ("worktree", "add", "--no-checkout", "-b", tree.branch, str(tree.path), base.tip)
            git(self._repository, *add)
        try:
            tree.git("reset", "--hard")
            for upstream, delivery in _upstream_commits(client, task):
                if not base.holds(client, delivery):
                    _merge(tree, upstream, delivery, trusting)
            tree.start = tree.git("rev-parse", "HEAD")
            yield tree
        finally:
            with self._locked():
                self._remove(tree.path)
                if not tree.keep_branch:
                    ask_git(self._repository, "branch", "-D", tree.branch)

    def _remove(self, path: Path) -> None:
        shutil.rmtree(path, ignore_errors=True)
        ask_git(self._repository, "worktree", "remove", "--force", str(path))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # git fails if it reads the list of worktrees while another is half made.
        with (common_dir(self._repository) / "tally.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _upstream_commits(client: Client, task: Task) -> list[tuple[Task, Delivery]]:
    """The accepted commits that a task waits on, looking through tasks that made none."""
    found, seen, waiting = [], {task.id}, [task]
    while waiting:
        for upstream in client.each(
            client.list_tasks, blocking=waiting.pop().id, status="accepted"
        ):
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
    return sorted(found, key=lambda pair: (pair[1].delivered_at, pair[0].number))


def _merge(tree: Worktree, upstream: Task, delivery: Delivery, trusting: bool) -> None:
    what = f"The commit {delivery.commit} of task {upstream.number}"
    if delivery.untrusted and not trusting:
        raise AttemptFailed(f"{what} is a guest's. Merge it into the base, or use --from-guests.")
    if not (commit := commit_of(tree.path, delivery)):
        raise AttemptFailed(f"{what} is not in this repository. Fetch it.")
    try:
        message = f"Merge task {upstream.number}"
        tree.git("merge", "--ff", "--no-verify", "--no-edit", "-m", message, commit)
    except GitFailed:
        files = ", ".join(tree.git("diff", "--name-only", "--diff-filter=U").splitlines()[:20])
        raise AttemptFailed(
            f"{what} conflicts with the base or another upstream commit, in {files}. Merge it "
            "into the base by hand."
        ) from None
