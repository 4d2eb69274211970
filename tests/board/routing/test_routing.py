from collections import Counter
from pathlib import Path

from tallyboard.board.routing.roster import DEFAULT, Roster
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
    frame = tally_json("route", "fix the production outage and brief the CEO")["frame"]
    shown = [frame[name] for name in ("lane", "intent", "posture", "profile")]
    assert shown == ["sre-ops", "fix", "careful", "executive"]


def test_roster_in_the_home_replaces_the_default(file_board):
    Path("home").mkdir(exist_ok=True)
    Path("home/roster.toml").write_text('\ufeff[lanes.baking]\r\nstrong = ["sour dough, loaf"]\r\n')
    assert tally_json("route", "My Sour-Doughs are flat")["decided"] == "baking"
    assert file_board.operator.post("/v1/route", text="a react loaf")["decided"] == "baking"
