"""The lander and the base's history: merges by hand, dropped commits and shallow clones."""

import pytest

from tests.support.commands import git, tally
from tests.support.landing import commit


@pytest.mark.parametrize("how", ["merge --no-ff --no-edit", "cherry-pick", "merge --squash"])
@pytest.mark.parametrize("edited_since", [False, True])
def test_change_that_was_merged_by_hand_is_recognised(origin, how, edited_since):
    task = origin.change({"a": "1\n"})
    origin.push_by_hand({"b": "1"})
    git(*how.split(), origin.delivery(task).commit, cwd=origin.author)
    commit(origin.author, {})
    commit(origin.author, {"a": "2\n"} if edited_since else {})
    git("push", "origin", "HEAD:main", cwd=origin.author)
    tip = origin.tip()
    origin.land()
    assert (origin.status(task), origin.tip(), origin.runs()) == (["accepted"], tip, [])
    assert (origin.delivery(task).landing.by_hand, origin.refs()) == (True, [])


def test_commit_that_a_person_takes_off_the_base_does_not_come_back(origin):
    base = origin.push_by_hand({"secret": "1"})
    task = origin.add()
    origin.client.claim_task(task=task)
    made = commit(origin.author, {"a": "1"})
    git("push", "origin", "HEAD:refs/heads/topic", cwd=origin.author)
    origin.client.deliver_task(task=task, content="Done", commit=made, base=base)
    origin.during_the_check(f"git -C {origin.author} push -f origin {origin.start}:main")
    origin.land()
    assert (origin.files(), origin.status(task)) == ({"a"}, ["accepted"])


@pytest.mark.parametrize("name", ["2.sql", ":(odd) *.sql", "two\nlines"])
def test_change_that_was_picked_and_then_moved_does_not_land_again(origin, name):
    task = origin.change({name: "alter table\n"})
    origin.push_by_hand({"b": "1"})
    git("cherry-pick", origin.delivery(task).commit, cwd=origin.author)
    git("push", "origin", "HEAD:main", cwd=origin.author)
    picked = origin.tip()
    origin.push_by_hand({name: None, "3.sql": "alter table\n"})
    origin.land()
    assert (origin.files(), origin.delivery(task).landing.commit) == ({"b", "3.sql"}, picked)


@pytest.mark.parametrize("is_by_hand", [False, True])
def test_change_that_differs_only_in_spaces_is_not_taken_for_merged(origin, is_by_hand):
    loop = "for x in y:\n    a()\n"
    origin.push_by_hand({"p.py": loop})
    task = origin.change({"p.py": loop + "b()\n"}, priority=4)
    (origin.push_by_hand if is_by_hand else origin.change)({"p.py": loop + "    b()\n"})
    origin.land()
    assert (origin.status(task), origin.delivery(task).landing.cause) == (["open"], "conflict")


def test_work_done_again_is_not_taken_for_its_reverted_landing(origin):
    task, working = origin.add(), ("work", "--until-empty", "--cmd", "sed -i s/two/TWO/ shared")
    tally(*working)
    origin.land()
    tally("task", "revert", task)
    origin.land()
    tally(*working)
    origin.push_by_hand({"shared": "ONE\ntwo\n"})
    origin.land()
    assert (origin.status(task), origin.delivery(task).landing.cause) == (["open"], "conflict")


@pytest.fixture
def returned_from_a_dropped_commit(origin):
    origin.push_by_hand({"secret": "1"})
    task = origin.add(review="required")
    tally("work", "--until-empty", "--cmd", "echo 1 > left")
    tally("task", "accept", task)
    git("push", "--force", "origin", f"{origin.start}:main", cwd=origin.author)
    origin.push_by_hand({"right": "1"})
    origin.land()
    origin.push_by_hand({"right": None})
    return task


def test_next_attempt_leaves_a_dropped_commit_out(origin, returned_from_a_dropped_commit):
    tally("work", "--until-empty", "--cmd", "test ! -e secret && test -e left")
    assert "keeps its approval" in origin.land().err
    assert (origin.status(returned_from_a_dropped_commit), origin.files()) == (
        ["accepted"],
        {"left"},
    )


def test_approval_does_not_cover_a_dropped_commit(origin, returned_from_a_dropped_commit):
    tally("work", "--until-empty", "--cmd", "printf 1 > secret")
    assert "needs a new approval" in origin.land().err
    assert "secret" in tally("task", "diff", returned_from_a_dropped_commit).out
    assert origin.files() == set()


def test_lander_in_a_shallow_clone_lands_only_the_change(origin):
    origin.push_by_hand({"old": "1"})
    task = origin.change({"a": "1"})
    origin.push_by_hand({"old": None, "shared": "Edited"})
    origin.here = origin.folder / "shallow"
    git("clone", "--depth=1", origin.bare.as_uri(), origin.here)
    origin.land()
    assert (origin.status(task), origin.files()) == (["accepted"], {"a"})


def test_commit_from_another_history_goes_back(origin):
    task = origin.add()
    git("switch", "--orphan", "other", cwd=origin.author)
    origin.deliver(task, commit(origin.author, {"a": "1"}))
    origin.land()
    assert "shares no history" in origin.delivery(task).landing.notes
    assert (origin.status(task), origin.tip()) == (["open"], origin.start)
