"""An attempt that prints nothing costs the board no more than it did in the first release."""

import json

import pytest

from tallyboard import Client
from tests.promises.installing import Installed
from tests.promises.record import RELEASES
from tests.support.boards import ACCEPTANCE
from tests.support.commands import new_repository, serving, tally


@pytest.mark.parametrize("options", [["--cmd", "true"], ["--cmd", "touch a", "--worktree"]])
def test_silent_attempt_makes_no_more_calls(tmp_path, monkeypatch, options):
    old = Installed((RELEASES / "0.1.0" / "commit").read_text().strip(), tmp_path / "release")
    monkeypatch.chdir(new_repository(tmp_path / "code"))
    with (log := tmp_path / "requests").open("w") as errors, serving(stderr=errors) as server:
        with Client(server.url, operator=True) as operator:
            monkeypatch.setenv("TALLY_URL", server.url)
            monkeypatch.setenv("TALLY_KEY", operator.register(name="ada").api_key)
            for _ in range(4):
                operator.post_task(title="Work", acceptance=ACCEPTANCE, project="code")
        for run in old.tally, tally:
            run("work", "--max-tasks", 2, "--lease-seconds", 3600, *options)
    lines = [json.loads(x) for x in log.read_text().splitlines() if x.startswith("{")]
    calls = [line["operation"] for line in lines]
    # From one `next` to the worker's second, which leaves out what it does once when it starts.
    first, second, third, fourth = (n for n, name in enumerate(calls) if name == "next_task")
    before, now = calls[first:second], calls[third:fourth]
    assert "deliver_task" in now
    assert len(now) <= len(before), (before, now)
