import re
from collections import Counter
from pathlib import Path

import pytest

from tallyboard.board.routing.frames import frame
from tallyboard.board.routing.roster import DEFAULT, Lane, Roster
from tallyboard.core.kernel.files import read_toml
from tests.bench.routing import outcomes
from tests.support.commands import tally_json


def test_held_out_requests_are_three_quarters_right_and_a_tenth_wrong_at_most():
    counts = Counter(each[0] for each in outcomes(Path(__file__).with_name("requests.tsv")))
    assert counts.total() >= 100
    assert counts["right"] >= 0.75 * counts.total()
    assert counts["wrong"] <= 0.1 * counts.total()
    assert len(read_toml(DEFAULT, Roster).lanes) == 28


def test_router_abstains_on_nothing_and_on_a_tie():
    for text in "hmm, thoughts?", "react or cuda":
        routed = tally_json("route", text)
        assert (routed["decided"], routed["needs_escalation"]) == (None, True)


def test_frame_follows_the_request():
    found = tally_json("route", "fix the production outage and brief the CEO")["frame"]
    shown = [found[name] for name in ("lane", "intent", "posture", "profile")]
    assert shown == ["sre-ops", "fix", "careful", "executive"]


@pytest.mark.parametrize(
    ("text", "intent", "posture"),
    [
        ("Add a health check endpoint", "build", "act"),
        ("Find the bug in the parser and fix it", "fix", "act"),
        ("Could you implement the design?", "build", "act"),
        ("Why is it slow? Patch it.", "fix", "act"),
        ("Audit the tables, then drop the unused ones", "build", "careful"),
        ("Review the fix", "review", "advise"),
        ("Review the auto-merge rule", "review", "advise"),
        ("Explain how to add an index", "explain", "advise"),
        ("Write a summary of the thread", "summarise", "advise"),
    ],
)
def test_order_to_change_something_outweighs_other_words(text, intent, posture):
    found = frame(text, None, Lane())
    assert (found.intent, found.posture) == (intent, posture)


@pytest.mark.parametrize(
    ("text", "posture"),
    [("The health check needs a timeout", "advise"), ("Add it", "act"), ("Drop it", "careful")],
)
def test_no_posture_forbids_work_since_the_guess_can_be_wrong(file_board, text, posture):
    planning = file_board.operator.post("/v1/runs", request=text)["tasks"]["@plan"]
    found = file_board.operator.get(f"/v1/tasks/{planning}/bundle")["plan"]["frame"]
    assert found["posture"] == posture
    assert not re.search(r"nothing|never|do not|don't|only", found["contract"], re.IGNORECASE)


def test_roster_in_the_home_replaces_the_default(file_board):
    Path("home").mkdir(exist_ok=True)
    Path("home/roster.toml").write_text('\ufeff[lanes.baking]\r\nstrong = ["sour dough, loaf"]\r\n')
    assert tally_json("route", "My Sour-Doughs are flat")["decided"] == "baking"
    assert file_board.operator.post("/v1/route", text="a react loaf")["decided"] == "baking"
