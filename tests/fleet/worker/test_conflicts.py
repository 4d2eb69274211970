"""A conflict with the base goes to the agent, and is never settled by chance."""

from pathlib import Path

import pytest

from tests.support.checkouts import COMMIT, branch_of, commit_files, files_in
from tests.support.commands import git


@pytest.fixture
def task(add):
    commit_files({"logo": "\0old", "module": "old\n", "notes": "1\n2\n3\n4\n5\n6\n"})
    return add(max_attempts=5)


@pytest.mark.parametrize(
    ("ours", "theirs", "name"),
    [
        (r"printf '\0ours' > logo", "\0theirs", "logo"),
        ("echo ours > module", None, "module"),
        ("rm module", "theirs\n", "module"),
    ],
    ids=["binary", "they-removed", "we-removed"],
)
def test_conflict_with_no_markers_stays_until_the_agent_decides(
    team, task, attempt, left_behind, ours, theirs, name
):
    attempt(f"{ours}; exit 1")
    Path(name).write_text(theirs) if theirs else Path(name).unlink()
    git("commit", "-am", "Theirs")
    attempt("touch more; echo Done")
    assert f"A conflict is left in {name}." in team.lease(task).notes
    assert (team.status(task), left_behind()) == ("open", [])
    assert git("merge-base", branch_of(task), "main") != git("rev-parse", "main")

    attempt(f"git add {name}; echo Kept")
    commit = team.delivery(task).commit
    assert {"more", name} <= files_in(commit)
    assert git("merge-base", commit, "main") == git("rev-parse", "main")


@pytest.mark.parametrize("then", ["true", f"git add -A; {COMMIT} -m Merge"])
def test_unfinished_merge_keeps_the_agents_edits_and_none_of_the_bases(team, task, attempt, then):
    attempt("echo ours > README; exit 1")
    commit_files({"README": "theirs\n"})
    mistake = commit_files({"mistake": "", "notes": "wrong\n2\n3\n4\n5\n6\n"})
    attempt(f"touch more; echo 7 >> notes; {then}; exit 1")
    git("revert", "--no-edit", mistake)
    attempt("echo both > README")
    commit = team.delivery(task).commit
    assert git("diff", "--name-only", "main", commit).split() == ["README", "more", "notes"]
    assert git("show", f"{commit}:notes").split() == list("1234567")
