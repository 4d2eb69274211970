"""Pushing a commit that is delivered by hand, so that a lander on any machine can fetch it."""

from pathlib import Path

from tallyboard.client.binding import connection_of
from tallyboard.client.client import Client
from tallyboard.fleet.faults import MachineFault
from tallyboard.fleet.workspace.base import configured_base
from tallyboard.fleet.workspace.branches import TaskBranch, name_of


def share_commit(client: Client, folder: Path, task: str | int, commit: str) -> str | None:
    """It pushes only under `[land]`. Returns a warning if that failed."""
    try:
        base = configured_base(folder, connection_of(client).settings.home)
        if base and base.remote and (found := base.repository.git.commit(commit)):
            about = client.get_task(task=task).task
            TaskBranch(base.repository, base.remote, name_of(about.number, about.id)).share(found)
    except MachineFault as fault:
        return f"The commit was not pushed, and cannot land until it is. {fault.message}"
    return None
