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


def span_of(here: Path, delivery: Delivery) -> tuple[str, str] | None:
    """Its base and its commit, if the repository at `here` has both."""
    base = delivery.commit and delivery.base and find_commit(here, delivery.base)
    commit = base and commit_of(here, delivery)
    return (base, commit) if base and commit else None


def diff_of(client: Client, delivery: Delivery, here: Path, *options: str) -> bytes:
    """From the repository at `here`, since the commit is what lands, or else from the board."""
    if span := span_of(here, delivery):
        return git_bytes(here, "diff", *DIFF, "--no-relative", *options, *span, "--")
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
    missing = delivery.base if commit_of(here, delivery) else delivery.commit
    raise TallyError(
        "NOT_FOUND",
        f"The board does not hold this diff, and {missing} is not here. In a clone of the task's"
        f" repository, run `{FETCH}`, and then this.",
    )
