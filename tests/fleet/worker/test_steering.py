"""Asking, stopping and pausing save the work and cost no attempt."""

import json
import shlex

import pytest

from tests.support.checkouts import TALLY_LINE, branch_of, configure, files_in, reporting, waiting
from tests.support.commands import eventually, git, started, tally
from tests.support.mcp import message

ASK = reporting(question="Which format?", options=["CSV", "JSON"])


def through_mcp(*calls):
    lines = [json.dumps(message("tools/call", name=name, arguments=x)) for name, x in calls]
    return f"printf '%s\\n' {shlex.join(lines)} | {TALLY_LINE} mcp"


@pytest.mark.parametrize(
    "asks",
    [
        ASK,
        f"{ASK}; exit 1",
        f"{TALLY_LINE} task ask $TALLY_TASK_ID 'Which format?' --option CSV --option JSON",
        through_mcp(
            ("ask_question", {"task": 1, "question": "Which format?", "options": ["CSV", "JSON"]})
        )
        + "; exit 1",
    ],
    ids=["file", "file and failure", "command", "mcp"],
)
def test_question_parks_the_task_and_its_answer_is_in_the_next_prompt(team, add, attempt, asks):
    configure()
    task, other = add(max_attempts=1), add()
    cmd = f'touch a; grep -q "^# Task {other}" && exit; {asks}'
    tally("work", "--cmd", cmd, "--until-empty")
    assert (team.standing(task), team.status(other)) == (("open", 0), "delivered")
    need = team.list_needs().items[0]
    assert (need.kind, need.reason, need.options) == ("question", "Which format?", ["CSV", "JSON"])

    tally("task", "answer", task, "No")
    attempt("{ echo $TALLY_REASON; cat; } > seen")
    commit = team.delivery(task).commit
    assert "a" in files_in(commit)
    seen = git("show", f"{commit}:seen")
    assert seen.startswith("answered\n")
    assert all(x in seen for x in ("Which format?", "Answer: No\n", '{"question"'))


@pytest.mark.parametrize("has_file", [False, True])
def test_agents_own_mcp_session_renews_the_workers_lease(team, add, attempt, has_file):
    if has_file:
        configure()
    task = add()
    attempt(through_mcp(("renew_task", {"task": task})) + " > said")
    assert "Renewed." in git("show", f"{team.delivery(task).commit}:said")


@pytest.mark.parametrize("has_file", [False, True])
def test_command_cannot_answer_its_own_question(team, add, attempt, has_file):
    if has_file:
        configure()
    task = add()
    attempt(f"{TALLY_LINE} task ask {task} 'May I?'; {TALLY_LINE} task answer {task} Yes")
    assert team.needs() == [("question", task)]


@pytest.mark.parametrize(
    ("stop", "resume"), [(["task", "stop", 1], ["resume", 1]), (["pause"], ["resume"])]
)
def test_stop_or_pause_saves_the_work_and_the_worker_goes_on_after_it(
    team, add, tmp_path, stop, resume
):
    task = add(max_attempts=1)
    cmd = "test -e a && { echo $TALLY_REASON; cat; } > b && exit; touch a; "
    cmd += waiting(tmp_path / "began")
    with started("work", "--worktree", "--cmd", cmd, "--ttl", 4, "--max-tasks", 2) as worker:
        eventually((tmp_path / "began").exists)
        tally(*stop)
        eventually(lambda: team.standing(task) == ("open", 0))
        assert "a" in files_in(branch_of(task))
        tally("task", "comment", task, "Use the csv module.")
        tally(*resume)
        assert worker.wait(30) == 0
    seen = git("show", f"{team.delivery(task).commit}:b")
    assert (seen.split()[0], "Use the csv module." in seen) == ("interrupted", True)


def test_agents_exclusive_claim_ends_with_its_task(team, add, attempt):
    configure()
    task = add()
    attempt(through_mcp(("claim", {"scope": "README", "exclusive": True})) + " > held")
    assert "Claimed" in git("show", f"{team.delivery(task).commit}:held")
    assert team.list_claims().items == []


def test_half_done_work_behind_a_gate_is_not_accepted(team, add, attempt):
    task = add(review="auto")
    attempt(f"touch half; {TALLY_LINE} gate raise 'May I?' --task $TALLY_TASK_ID")
    tally("gate", "approve", 1, "--notes", "Only on staging")
    assert team.standing(task) == ("open", 0)
    attempt("exit 1")
    assert team.standing(task) == ("open", 1)
    attempt("grep 'Only on staging' > rest")
    assert files_in(team.delivery(task).commit) == {"README", "half", "rest"}
