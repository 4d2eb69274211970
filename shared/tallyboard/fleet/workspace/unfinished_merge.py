"""Saving a merge of the base in which the agent has left some conflicts.

It is saved as a whole merge with a **partial base**: the base as it would be had it not touched the
files that are left. The next attempt merges from there. So it gets those conflicts again and no
others, and what the base has done is never taken for the task's work.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from tallyboard.fleet.workspace.repository import Git, joined
from tallyboard.fleet.workspace.trees import in_place_of, merge_trees, plain_commit

ANCESTOR, OURS = "1", "2"
Stages = dict[str, dict[str, str]]
"""For each file in conflict, the mode and hash of each of its versions."""


def stages_of(git: Git) -> Stages:
    found: Stages = {}
    for line in git.names("ls-files", "-z", "--unmerged"):
        entry, _, name = line.partition("\t")
        found.setdefault(name, {})[entry[-1]] = entry[:-2]
    return found


class Partial(NamedTuple):
    commit: str
    base: str


@dataclass
class UnfinishedMerge:
    git: Git
    """Its index has the agent's work, and is used up."""
    ours: str
    theirs: str
    stages: Stages

    def saved(self, left: Collection[str], message: str) -> Partial | None:
        """None if those conflicts would not come back, as when both sides renamed one file."""
        git, tree = self.git, self._tree_with(OURS, left)
        git("read-tree", self.theirs)
        ancestors = git("merge-base", "--all", self.ours, self.theirs).split()
        said = "The base, less its changes to the files that are still in conflict"
        base = plain_commit(git, self._tree_with(ANCESTOR, left), ancestors, said)
        commit = plain_commit(git, tree, [self.ours, base], message)
        again = merge_trees(git, commit, in_place_of(git, base, self.theirs))
        return Partial(commit, base) if {*again.conflicts} == {*left} else None

    def _tree_with(self, stage: str, names: Collection[str]) -> str:
        removed = f"0 {'0' * len(self.ours)}"
        entries = (f"{self.stages.get(x, {}).get(stage, removed)}\t{x}" for x in names)
        self.git("update-index", "-z", "--index-info", stdin=joined(entries))
        return self.git("write-tree")
