from functools import partial

import pytest

from tests.fleet.worker.conftest import add, no_backoff, origin, other_clone, team
from tests.support.acp_agent import Scripted
from tests.support.commands import tally

__all__ = ["add", "no_backoff", "origin", "other_clone", "team"]


@pytest.fixture
def scripted(tmp_path):
    return partial(Scripted, tmp_path)


@pytest.fixture
def once(no_backoff):
    """Makes one attempt with a scripted agent, in a worktree."""

    def once_(agent, *options, **expected):
        work = "work", "--worktree", "--max-tasks", 1, "--acp", agent.command
        return tally(*work, *options, **expected)

    return once_


@pytest.fixture
def log_of():
    return lambda task, *options: tally("task", "logs", task, *options).out
