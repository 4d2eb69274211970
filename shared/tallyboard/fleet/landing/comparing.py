"""What has changed in work that was approved, returned and done again."""

from tallyboard.board.landing.queue import QueuedChange
from tallyboard.fleet.landing.stacking import Stacker
from tallyboard.fleet.workspace.workspace import diff_between

NOT_COMPARED = b"This could not be compared with the work that was approved. Read all of it."


def changes_since(stacker: Stacker, change: QueuedChange, approved: str) -> bytes:
    """Empty only if it is the approved change on a later base. What that base brought is left out.

    Where the two conflict, it shows the markers giving way to the agent's resolution.
    """
    git = stacker.repository.git
    base = git.ask("merge-base", stacker.tip, change.commit)
    if not base or stacker.stray_base(change):
        return NOT_COMPARED
    earlier = change.model_copy(update={"commit": approved, "base": change.earlier_base})
    expected = stacker.merge(base, earlier)
    diff = diff_between(git, expected.tree, change.commit)
    return diff or NOT_COMPARED * bool(expected.conflicts)
