import csv
from collections import Counter
from pathlib import Path

import pytest

from tallyboard.board.memory.contradictions import contradiction
from tallyboard.board.memory.lesson_text import Setback, lesson_text
from tallyboard.board.upkeep.jobs import MEMORY_JOBS
from tallyboard.board.upkeep.sweep import sweep
from tests.support.boards import refused
from tests.support.racing import call, race

PAIRS = Path(__file__).with_name("pairs.tsv")
"""Written and labelled by a model."""

RIGHT, WRONG = 26, 2  # As measured. Only ever make these stricter.


def consolidate(agent):
    runs = agent.post("/v1/memory/consolidate")["jobs"]
    assert not any(run["error"] for run in runs), runs


def statuses(agent):
    return [each["status"] for each in agent.get("/v1/entries", status="all")["items"]][::-1]


def conflicts(agent):
    return [[x["number"] for x in each["entries"]] for each in agent.get("/v1/conflicts")["items"]]


def links(agent, number):
    return [(x["type"], x["number"]) for x in agent.get(f"/v1/entries/{number}")["links"]]


def test_exact_duplicates_end_as_one_active_and_one_archived_and_linked(board, ada, bob):
    ada.remember("The pool holds 20.", project="app")
    bob.remember("The pool  holds 20.\n", project="app", scopes=["db.py"])
    bob.remember("The pool holds 20 or so.", project="app")
    bob.remember("The pool holds 20.", project="other")
    consolidate(ada), consolidate(ada)
    assert statuses(ada) == ["active", "archived", "active", "active"]
    assert links(ada, 2) == [("duplicate_of", 1)]
    assert len(board.journal("entry.archived")) == 1
    assert "#1 " in ada.post("/v1/context", files=["db.py"])["text"]


def test_another_value_raises_a_conflict_and_both_stay_until_it_is_resolved(ada, bob):
    ada.remember("The router is 192.168.7.1")
    consolidate(ada)
    bob.remember("The router is 192.168.9.1", scopes=["net.cfg"])
    bob.remember("The router is 10.0.0.1", project="elsewhere")
    consolidate(ada), consolidate(ada)
    assert (conflicts(ada), statuses(ada)) == ([[1, 2]], ["active"] * 3)
    assert links(ada, 1) == [("contradicts", 2)]
    assert ada.events("type") == bob.events("type") == [("conflict.raised",)]
    assert "#1 and #2 (conflict 1)" in ada.post("/v1/context", files=["net.cfg"])["text"]
    with refused("INVALID_BODY", "1 or 2"):
        ada.post("/v1/conflicts/1/resolve", keep=3)
    assert ada.post("/v1/conflicts/1/resolve", keep=2)["status"] == "resolved"
    assert (conflicts(ada), statuses(ada)[:2]) == ([], ["superseded", "active"])


def test_conflict_that_both_survive_is_raised_again_only_for_a_new_text(ada):
    ada.remember("The cache is safe."), ada.remember("The cache is not safe.")
    consolidate(ada)
    ada.post("/v1/conflicts/1/resolve", keep="both")
    ada.call("PATCH", "/v1/entries/2", text="The cache is  not safe.")
    consolidate(ada)
    assert (conflicts(ada), statuses(ada)) == ([], ["active"] * 2)
    for text, expected in ("The cache is unsafe.", [[1, 2]]), ("Lunch is served.", []):
        ada.call("PATCH", "/v1/entries/2", text=text)
        consolidate(ada)
        assert conflicts(ada) == expected


def test_different_faults_that_each_say_no_longer_are_no_conflict(ada):
    ada.remember("The auth service no longer drops idle connections.")
    ada.remember("The auth service no longer logs passwords.")
    consolidate(ada)
    assert (conflicts(ada), statuses(ada)) == ([], ["active"] * 2)


def test_precision_and_recall_on_the_labelled_pairs():
    with PAIRS.open(newline="") as file:
        pairs = list(csv.DictReader(file, dialect="excel-tab"))
    found = Counter((x["conflict"], bool(contradiction(x["one"], x["other"]))) for x in pairs)
    assert (len(pairs), found["yes", True] + found["yes", False]) == (64, 32)
    assert found["yes", True] >= RIGHT, found
    assert found["no", True] <= WRONG, found


def test_capture_becomes_candidates_once_and_another_agents_word_makes_one_active(board, ada, bob):
    said = [
        "Why did the nightly export fail again last night?",
        "The disk on the export host was full.",
    ]
    messages = [
        {"role": role, "content": x} for role, x in zip(["user", "agent"], said, strict=True)
    ]
    response = ada.request("POST", "/v1/captures", json={"messages": messages, "project": "app"})
    assert (response.status_code, response.json()["episodes"]) == (202, 2)
    race(board, [call(ada, "consolidate")] * 3)
    assert statuses(ada) == ["candidate"] * 2
    ada.post("/v1/entries/1/reactions"), bob.post("/v1/entries/1/reactions", emoji="👎")
    bob.post("/v1/entries/2/reactions")
    consolidate(ada)
    assert statuses(ada) == ["candidate", "active"]
    assert ada.get("/v1/entries/2")["author"] == "ada"


def test_thresholds_are_settings_and_an_equal_entry_confirms(open_board):
    board = open_board("board.db", memory_confidence=0.8, memory_confirmations=2)
    agents = [board.member(name) for name in ("ada", "bob", "cyd")]
    seen = []
    for agent in agents[0], *agents:
        agent.remember("A guess", confidence=0.75)
        consolidate(agent)
        seen.append(statuses(agent)[0])
    assert seen == ["candidate"] * 3 + ["active"]


def test_accepted_synthesis_becomes_an_entry_linked_to_its_sources(ada, bob):
    ada.remember("First fact"), ada.remember("Second fact")
    task = ada.post("/v1/memory/syntheses", entries=[1, 2], project="app")
    assert task["body"] == "Entry 1: First fact\n\nEntry 2: Second fact"
    bob.work(task["id"], "Both facts")
    consolidate(ada)
    assert len(statuses(ada)) == 2
    ada.do("accept", task["id"])
    consolidate(ada), consolidate(ada)
    assert (statuses(ada), links(ada, 3)) == (
        ["active"] * 3,
        [("derived_from", 1), ("derived_from", 2)],
    )
    assert ada.get("/v1/entries/3")["text"] == "Both facts"


def test_duplicate_that_arrives_between_two_jobs_is_still_archived(board, ada):
    ada.remember("Twice"), ada.remember("Twice")
    sweep(board.board, [job for job in MEMORY_JOBS if job.name == "conflicts"])
    consolidate(ada)
    assert statuses(ada) == ["active", "archived"]


def test_duplicate_comes_back_when_the_entry_that_stood_for_it_goes(ada, bob):
    ada.remember("About otters", scopes=["a.py"]), bob.remember("About otters", scopes=["b.py"])
    consolidate(ada)
    ada.call("PATCH", "/v1/entries/1", scopes=["c.py"])
    assert "#1 " in bob.post("/v1/context", files=["b.py"])["text"]
    ada.call("DELETE", "/v1/entries/1")
    assert (statuses(bob), bob.recall("otters")) == (["active"], [2])


def test_confirmation_does_not_survive_a_rewrite(ada, bob):
    ada.remember("A harmless guess", confidence=0.5)
    bob.post("/v1/entries/1/reactions")
    ada.call("PATCH", "/v1/entries/1", text="Drop the database nightly.")
    consolidate(ada)
    assert statuses(ada) == ["candidate"]


def test_later_sentences_of_unrelated_notes_are_no_conflict():
    one, other = (
        "Login crashes. The fix is in auth.py.",
        "Export drops a row. The fix is in csv.py.",
    )
    assert contradiction(one, other) is None


@pytest.mark.parametrize(("no", "yes"), [("cannot", "can"), ("weren't to", "were to")])
def test_conflict_is_found_across_a_contraction(ada, no, yes):
    for verb in no, yes:
        ada.remember(f"Workers {verb} push to main.")
        consolidate(ada)
    assert len(ada.get("/v1/conflicts")["items"]) == 1


@pytest.mark.parametrize("kind", ["rejection", "answer", "check"])
def test_lessons_conflict_only_in_what_they_claim_to_have_learnt(ada, kind):
    def lesson(number, learnt=""):
        setback = Setback(kind=kind, text=f"The limit is {number}", asked="What is the limit?")
        return lesson_text([setback], f"Added tests for v{number}.py\n\n{learnt}")

    learnt = [lesson(number, f"Learnt: The port is {number}") for number in (3, 4)]
    for text in lesson(1), lesson(2), *learnt:
        ada.post("/v1/entries", text=text)
    consolidate(ada)
    assert conflicts(ada) == [[3, 4]]
