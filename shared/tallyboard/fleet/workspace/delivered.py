"""The change that a delivery makes."""

import re
from pathlib import Path

from tallyboard.board.tasks.artifacts import unless_redacted
from tallyboard.board.tasks.models import Delivery
from tallyboard.client.client import Client
from tallyboard.client.git import find_commit, git_bytes
from tallyboard.core.errors import TallyError
from tallyboard.fleet.workspace.merged import DIFF, commit_of

STARTS_A_DIFF = re.compile(rb"diff -|Index: |--- .*\n\+\+\+ |From [0-9a-f]{40,64} ")
FETCH = "git fetch origin '+refs/tally/*:refs/remotes/tally/*'"


def diff_of(client: Client, delivery: Delivery, here: Path) -> bytes:
    """From the board if it holds it, and otherwise from the repository at `here`."""
    stored = None
    if delivery.verify_mode == "stored":
        stored = unless_redacted(client.get_artifact, delivery.content_sha256)
    if stored and STARTS_A_DIFF.match(data := stored.data()):
        return data
    if not delivery.commit:
        step = "`tally task show` has what there is."
        raise TallyError("NOT_FOUND", f"The delivery holds no diff and names no commit. {step}")
    if not delivery.base:
        raise TallyError(
            "NOT_FOUND",
            f"The delivery holds no diff, and names no base for its commit. Fetch {delivery.commit}"
            f" if need be, and run `git diff HEAD...{delivery.commit}`.",
        )
    commit, base = commit_of(here, delivery), find_commit(here, delivery.base)
    if not (commit and base):
        raise TallyError(
            "NOT_FOUND",
            f"The board does not hold this diff, and {delivery.base if commit else delivery.commit}"
            f" is not here. In a clone of the task's repository, run `{FETCH}`, and then this.",
        )
    return git_bytes(here, "diff", *DIFF, "--no-relative", base, commit, "--")
