"""Making one commit of each change, each on the last, with no worktree."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from tallyboard.board.landing.queue import QueuedChange
from tallyboard.client.git import GitFailed
from tallyboard.fleet.faults import MachineFault
from tallyboard.fleet.workspace.messages import commit_message
from tallyboard.fleet.workspace.repository import Repository
from tallyboard.fleet.workspace.trees import OLDEST_GIT, UNSIGNED, Merge, merge_trees, plain_commit

DELIVERY_TRAILER = "Delivery"


def require_recent_git(repository: Repository) -> str:
    """Returns its version."""
    version, oldest = (".".join(map(str, x)) for x in (repository.git_version, OLDEST_GIT))
    if repository.git_version < OLDEST_GIT:
        raise MachineFault(f"This is git {version}, and [land] needs {oldest}. Upgrade it.")
    return version


class Delivered(NamedTuple):
    """A change that is not queued yet."""

    commit: str
    base: str | None


@dataclass(frozen=True)
class Squash:
    change: QueuedChange
    """Its `commit` is a whole hash, and is in this repository."""
    commit: str
    tree: str
    is_protected: bool


@dataclass
class Stacker:
    repository: Repository
    tip: str
    _on_the_base: dict[str, bool] = field(default_factory=dict)

    @cached_property
    def tree(self) -> str:
        return self.repository.git.tree(self.tip)

    def stray_base(self, change: QueuedChange | Delivered) -> str | None:
        """The commit that the change was made on, if the base does not have that."""
        git, base = self.repository.git, change.base
        if base and base not in self._on_the_base:
            self._on_the_base[base] = git.reaches(self.tip, base)
        is_stray = base and not self._on_the_base[base] and git.reaches(change.commit, base)
        return base if is_stray else None

    def start(self, change: QueuedChange | Delivered) -> str | None:
        """The commit that the change is measured from. None if it is unrelated to the base."""
        git = self.repository.git
        return self.stray_base(change) or git.ask("merge-base", self.tip, change.commit)

    def merge(self, head: str, change: QueuedChange) -> Merge:
        """What the reviewer saw is the change. Commits under it that the base dropped stay out."""
        if base := self.stray_base(change):
            head = self.commit(f"{head}^{{tree}}", [base], "The base, as if it followed this")
        return merge_trees(self.repository.git, head, change.commit)

    def commit_for(self, change: QueuedChange, span: str) -> str | None:
        """The last of ours in that span that names its delivery."""
        trailer = f"--grep=^{DELIVERY_TRAILER}: {change.delivery_id}$"
        return self.repository.git("rev-list", "-1", "--basic-regexp", trailer, span) or None

    def squash(self, head: str, change: QueuedChange, tree: str, is_protected: bool) -> Squash:
        return Squash(change, self.commit(tree, [head], message_of(change)), tree, is_protected)

    def signed(self, stack: Sequence[Squash]) -> list[Squash]:
        """Only what is tested gets a signature."""
        if not self._signs:
            return list(stack)
        head, signed = self.tip, []
        for each in stack:
            head = self.for_others(each.tree, [head], message_of(each.change))
            signed.append(replace(each, commit=head))
        return signed

    @cached_property
    def _signs(self) -> bool:
        return self.repository.git.ask("config", "--type=bool", "commit.gpgSign") == "true"

    def for_others(self, tree: str, parents: Sequence[str], message: str) -> str:
        """A commit with the user's signature, if git is set to sign."""
        if not self._signs:
            return self.commit(tree, parents, message)
        try:
            return self.commit(tree, parents, message, "--gpg-sign")
        except GitFailed as failure:
            said = failure.details.get("said")
            raise MachineFault(f"commit.gpgSign is on, and git cannot sign: {said}") from None

    def commit(
        self, tree: str, parents: Sequence[str], message: str, signing: str = UNSIGNED
    ) -> str:
        git, identity = self.repository.git, self.repository.identity
        return plain_commit(git, tree, parents, message, signing, **identity)


def message_of(change: QueuedChange) -> str:
    trailers = {
        "Task": change.task_id,
        "Agent": change.agent,
        "Approved-by": change.approved_by,
        DELIVERY_TRAILER: change.delivery_id,
    }
    return commit_message(change.title, change.summary or "", trailers)
