"""Finding the commit at which the base took a change that is still queued."""

import os

from tallyboard.board.landing.queue import QueuedChange
from tallyboard.fleet.landing.stacking import DELIVERY_TRAILER, Stacker


def commit_with(stacker: Stacker, change: QueuedChange, start: str) -> str | None:
    """Later commits may have edited, moved or undone it. `start` is what it was made on."""
    # It is one of ours if the board was restored from before it landed.
    own = stacker.commit_for(change, f"{change.commit}..{stacker.tip}")
    return own or _persons_commit(stacker, change, start)


def _persons_commit(stacker: Stacker, change: QueuedChange, start: str) -> str | None:
    """The first to which the change adds nothing. Patch ids would not do: they ignore spaces."""
    git = stacker.repository.git
    files = git.names("diff-tree", "-r", "-z", "--name-only", start, change.commit)
    if not files:
        return None
    lines = [f"{change.commit}..{stacker.tip}", "--", *(x for x in files if "\n" not in x)]
    by_hand = "--basic-regexp", "--invert-grep", f"--grep=^{DELIVERY_TRAILER}: "
    listing = "rev-list", "--first-parent", "--reverse", *by_hand, "--stdin"
    asked = os.fsencode("\n".join(lines))
    for commit in git(*listing, stdin=asked, GIT_LITERAL_PATHSPECS="1").split():
        if stacker.merge(commit, change) == (git.tree(commit), []):
            return commit
    return None
