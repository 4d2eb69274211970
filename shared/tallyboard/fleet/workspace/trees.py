"""Merging with no worktree."""

from collections.abc import Iterable
from typing import NamedTuple

from tallyboard.client.git import GitFailed
from tallyboard.fleet.workspace.repository import Git

OLDEST_GIT = (2, 38)  # For `merge-tree --write-tree`.
UNSIGNED = "--no-gpg-sign"


class Merge(NamedTuple):
    tree: str
    """After a conflict, its files have markers."""
    conflicts: list[str]


def merge_trees(git: Git, ours: str, theirs: str) -> Merge:
    options = "--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories"
    try:
        return Merge(git.names("merge-tree", *options, ours, theirs)[0], [])
    except GitFailed as failure:
        if failure.details.get("status") != 1 or not failure.details["printed"]:
            raise
        tree, *names = filter(None, failure.details["printed"].split("\0"))
        return Merge(tree, names or ["(a folder that both sides renamed)"])


def plain_commit(
    git: Git,
    tree: str,
    parents: Iterable[str],
    message: str,
    signing: str = UNSIGNED,
    **variables: str,
) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    return git("commit-tree", signing, tree, *options, stdin=message.encode(), **variables)


def in_place_of(git: Git, old: str, tip: str) -> str:
    """Merging this into work that was made on `old` leaves the work as if made on `tip`."""
    return plain_commit(git, f"{tip}^{{tree}}", [tip, old], "The base, in place of an earlier one")
