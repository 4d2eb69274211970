import random
import re
from itertools import product

import pytest

from tallyboard.board.claims.scopes import overlap
from tests.support.boards import refused
from tests.support.racing import call, race


def claim(agent, scope, project="app", **fields):
    return agent.post("/v1/claims", scope=scope, project=project, **fields)


def test_every_spelling_of_a_path_conflicts_and_the_holder_is_told(ada, bob):
    held = claim(ada, "d/a.py")
    for spelling in "./d/a.py", "d//a.py", "d/x/../a.py", "d\\a.py", "D/A.py":
        [conflict] = claim(bob, spelling)["conflicts"]
        assert conflict == {
            name: held[name] for name in ("agent", "scope", "exclusive", "expires_at")
        }
    assert ada.events("type", "preview")[0] == ("claim.overlapped", "Also claimed: d/a.py")
    assert claim(bob, "d/a.py", project="other")["conflicts"] == []
    for outside in "/home/x/d/a.py", "../a.py", "C:\\d\\a.py":
        with refused("INVALID_BODY", "repository's root"):
            claim(bob, outside)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("d/**", "d/a.py", True),
        ("d/a*.py", "d/*b.py", True),
        ("app/[id]/p.tsx", "app/[id]/p.tsx", True),
        ("d/a.py", "d/ab.py", False),
        ("app/[id]/p.tsx", "app/i/p.tsx", False),
        ("d", "d/x/a.py", True),
        ("d", "dd/a.py", False),
        ("src", "**/*.py", True),
        ("src/api", "src/*/views.py", True),
        ("Makefile", "**/*.py", False),
        ("**/*.py", "README.md", False),
        ("d/*.py", "d/x/a.py", False),
        ("module pkg.auth", "pkg/auth.py", True),
        ("module pkg/auth", "**/*.py", True),
        ("area Billing", "area billing", True),
    ],
)
def test_scopes_are_compared_in_both_directions(one, other, expected):
    one, other = ([*reversed(each.split()), "file"][:2] for each in (one, other))
    assert overlap(*one, *other) is overlap(*other, *one) is expected


def test_globs_overlap_exactly_when_some_name_fits_both():
    dice, names = (
        random.Random(5),
        ["".join(x) for n in range(1, 8) for x in product("ab", repeat=n)],
    )
    for _ in range(300):
        globs = ["".join(dice.choices("ab*?", k=dice.randint(1, 4))) for _ in range(2)]
        one, other = (re.compile(x.replace("?", ".").replace("*", ".*")) for x in globs)
        expected = any(one.fullmatch(name) and other.fullmatch(name) for name in names)
        assert overlap(globs[0], "file", globs[1], "file") is expected, globs


def test_of_racing_exclusive_claims_that_overlap_one_is_granted(board):
    agents = [board.member(f"agent-{number}") for number in range(12)]
    scopes = ["d/**", "d/a*.py", "d/*.py", "D/a.py"] * 3
    fields = {"project": "app", "exclusive": True}
    outcome = race(
        board,
        [call(a, "make_claim", scope=s, **fields) for a, s in zip(agents, scopes, strict=True)],
    )
    assert (len(outcome.results), outcome.codes) == (1, {"CONFLICT": 11})


def test_claim_is_renewed_expires_and_is_released_only_by_its_holder(board, ada, bob):
    first = claim(ada, "a.py", ttl_minutes=1)
    board.wait(59)
    assert claim(ada, "a.py", ttl_minutes=1)["id"] == first["id"]
    board.wait(59)
    with refused("NOT_YOURS") as caught:
        bob.call("DELETE", f"/v1/claims/{first['id']}")
    assert caught.value.response.status_code == 403
    with refused("CONFLICT", "ada has claimed"):
        claim(bob, "*.py", exclusive=True)
    board.wait(1)
    own = claim(bob, "*.py", exclusive=True)
    bob.call("DELETE", f"/v1/claims/{own['id']}")
    assert bob.get("/v1/claims")["items"] == []


def test_claims_are_listed_by_overlap_and_end_with_their_holder(board, ada, bob):
    for scope in "d/a.py", "e/**", "d/**":
        claim(ada, scope)
    pages = bob.pages("/v1/claims", project="app", scope="d/a.py", limit=1)
    assert [each["scope"] for page in pages for each in page] == ["d/**", "d/a.py"]
    board.operator.post("/v1/agents/ada/revoke")
    assert bob.get("/v1/claims")["items"] == []


def test_agent_is_flagged_stale_after_two_hours(board, ada, bob):
    ada.call("PUT", "/v1/me/status", status="active", current_task="The pool")
    for seconds, stale in (7199, False), (1, True):
        board.wait(seconds)
        seen = bob.get("/v1/agents/ada")
        assert (seen["status"], seen["current_task"], seen["stale"]) == (
            "active",
            "The pool",
            stale,
        )
    assert "ada (stale): The pool" in bob.get("/v1/brief")["text"]


def test_exclusive_claim_is_renewed_despite_a_later_advisory_one(ada, bob):
    claim(ada, "a.py", exclusive=True)
    assert claim(bob, "a.py")["conflicts"][0]["exclusive"]
    assert claim(ada, "a.py", exclusive=True)["conflicts"][0]["agent"] == "bob"


def test_exclusive_claims_end_with_their_holders_last_task(ada):
    first, last = ada.add(project="app"), ada.add(project="app")
    for task in first, last:
        ada.do("claim", task)
    claim(ada, "a.py", exclusive=True)
    claim(ada, "b.py")
    for task, left in (first, {"a.py", "b.py"}), (last, {"b.py"}):
        ada.do("deliver", task, content="Done")
        assert {each["scope"] for each in ada.get("/v1/claims")["items"]} == left


def test_glob_with_many_wildcards_is_refused(ada):
    with refused("INVALID_BODY", "at most 6 wildcards"):
        ada.post("/v1/claims", project="app", scope="a*" * 150)
