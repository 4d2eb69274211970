"""Merging with no worktree."""

from typing import NamedTuple

from tallyboard.client.git import GitFailed
from tallyboard.fleet.workspace.repository import Git

OLDEST_GIT = (2, 38)  # For `merge-tree --write-tree`.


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


def replayed(git: Git, before: str, after: str, onto: str) -> Merge:
    """The change from one tree to another, made to a third."""
    commit = "commit-tree", "--no-gpg-sign", "-m", "-"
    start = git(*commit, before)
    return merge_trees(git, *(git(*commit, "-p", start, tree) for tree in (onto, after)))
