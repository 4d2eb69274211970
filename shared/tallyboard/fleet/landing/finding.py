"""Getting the commits that deliveries name into this repository."""

import re
from collections.abc import Collection
from contextlib import suppress

from tallyboard.board.tasks.deliveries import HASH
from tallyboard.fleet.faults import RemoteDown
from tallyboard.fleet.workspace.base import Base
from tallyboard.fleet.workspace.branches import FETCHED
from tallyboard.fleet.workspace.repository import Git


def find_commits(base: Base, names: Collection[str], asks_for: Collection[str]) -> dict[str, str]:
    """The whole hash of each that is here. The remote is asked for any of `asks_for` that isn't."""
    git, hashes = base.repository.git, [name for name in names if re.fullmatch(HASH, name)]
    found = _here(git, hashes)
    missing = [name for name in hashes if name not in found and name in asks_for]
    if not (missing and base.remote):
        return found
    base.remote.fetch(f"+refs/heads/*:{FETCHED}/heads/*")
    for name in set(missing) - _here(git, missing).keys():
        with suppress(RemoteDown):  # It fails in the same way if the remote has no such commit.
            base.remote.fetch(name)
    return _here(git, hashes)


def _here(git: Git, names: list[str]) -> dict[str, str]:
    asked = "".join(f"{name}^{{commit}}\n" for name in names).encode()
    answers = git("cat-file", "--batch-check=%(objectname)", stdin=asked).splitlines()
    return {
        name: commit
        for name, commit in zip(names, answers, strict=True)
        if commit.startswith(name.lower()) and " " not in commit
    }
