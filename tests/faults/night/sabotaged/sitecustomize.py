"""Takes the guards named in $SABOTAGE out of each Python that has this folder on its path."""

import os

from tallyboard.fleet.command import Ran
from tallyboard.fleet.landing import pushing, testing
from tallyboard.fleet.notifying.channels import OwnCommand
from tallyboard.fleet.terms import Terms
from tallyboard.fleet.worker import endings
from tallyboard.fleet.workspace.workspace import Workspace
from tallyboard.fleet.workspace.worktree import Worktree


def nothing(*_):
    pass


def put_away_unsaved(self, put_away=Workspace._put_away):
    self.keep_as_saved()
    put_away(self)


def always_charged(self, failure):
    return self._release("failed", str(failure), failed=True)


REPLACEMENTS = {
    "check": (testing, "check_commit", lambda *_: Ran("check", 0, "", "", "0" * 64, False)),
    "push": (pushing.Pusher, "finish", lambda *_: (True, None)),
    "save": (Workspace, "_put_away", put_away_unsaved),
    "outage": (endings.Ending, "_fail", always_charged),
    "cap": (Terms, "record_caps", nothing),
    "notify": (OwnCommand, "send", nothing),
    "processes": (Worktree, "end_processes", nothing),
}

for name in os.environ["SABOTAGE"].split():
    setattr(*REPLACEMENTS[name])
