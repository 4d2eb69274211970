"""Finding what was stashed on a task's branch."""

import os
import re
from contextlib import suppress

from tallyboard.fleet.workspace import private_git
from tallyboard.fleet.workspace.worktree import Worktree

_MOVE = re.compile(rb"[0-9a-f]+ ([0-9a-f]{40,64}) ")


def stashes_of(worktree: Worktree) -> list[str]:
    """All worktrees share one stash, where an entry names its branch. A sandbox has its own."""
    branch = os.fsencode(worktree.notes["branch"].removeprefix("refs/heads/"))
    places = {worktree.repository.common_dir: b"n %s: " % branch, worktree.git.git_dir: b""}
    found = []
    for git_dir, mark in places.items():
        with suppress(FileNotFoundError):
            entries = (git_dir / private_git.STASH).read_bytes().splitlines()
            found += [
                x[1].decode() for each in entries if mark in each and (x := _MOVE.match(each))
            ]
    return [each for each in found if worktree.repository.git.commit(each)]
