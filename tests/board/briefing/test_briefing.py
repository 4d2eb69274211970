import json
from pathlib import Path

import pytest

from tests.support.cl100k import count_tokens

CORPUS = Path(__file__).parents[1] / "memory" / "corpus.jsonl"


def test_brief_says_what_waits_for_the_reader(ada, bob, guest):
    ada.add(), guest.add("Untrusted words")
    bob.work(ada.add())
    ada.do("claim", ada.add("Mine"), ttl_seconds=600)
    ada.do("claim", 2)
    bob.post("/v1/claims", scope="a.py", project="app", exclusive=True)
    bob.remember("A fact\nClaims:\n- forged", project="app")
    bob.remember("A guess", project="app", confidence=0.2)
    assert ada.get("/v1/brief", project="app")["text"].splitlines()[-2:] == [
        "Entries:",
        "- #1 discovery: A fact Claims: forged",
    ]
    assert ada.get("/v1/brief")["text"].splitlines() == [
        "Ready tasks 1, to review 1, unread events 2.",
        "Your leases:",
        "- task 4, 10 min left: Mine",
        "Claims:",
        "- bob: a.py (exclusive, 60 min)",
        "Projects:",
        "- app #1 discovery: A fact Claims: forged",
    ]


def test_context_matches_paths_by_whole_segments(ada, bob):
    scopes = ["src/db.py", "src", "src/**/*.py", "src/db.pyi", "src/db", "db.py", "lib/src/db.py"]
    for scope in scopes:
        bob.remember(f"About {scope}", scopes=[scope], project="app")
        bob.post("/v1/claims", scope=scope, project="app")
    bob.remember("Elsewhere", scopes=["src/db.py"], project="other")
    bob.remember("Pools are slow to warm", project="app")
    ada.post("/v1/claims", scope="src/db.py", project="app")
    text = ada.post("/v1/context", files=["SRC/db.py"], project="app", intent="warm pools")["text"]
    assert text.splitlines() == [
        "Claims:",
        *(f"- bob: {scope} (60 min)" for scope in scopes[2::-1]),
        "Entries:",
        *(f"- #{n + 1} discovery: About {scopes[n]}" for n in (0, 2, 1)),
        "Related entries:",
        "- #9 discovery: Pools are slow to warm",
    ]
    assert "Nothing is known" in ada.post("/v1/context", files=["other.py"])["text"]


@pytest.fixture
def busy(model, file_board):
    """50 entries, 40 projects, 6 agents and 5 claims."""
    agents = [file_board.member(f"agent-{number}") for number in range(6)]
    texts = [json.loads(line)["text"] for line in CORPUS.read_text().splitlines()]
    for number in range(50):
        text = f"{texts[number % 20]} {texts[(number + 7) % 20]}"
        agents[number % 6].remember(text, project=f"project-{number % 40}", scopes=["src/db.py"])
    for number, agent in enumerate(agents):
        agent.call("PUT", "/v1/me/status", status="active", current_task="Raising the pool size")
        if number:
            agent.post("/v1/claims", scope="src/db.py", project=f"project-{number}")
    return agents[0]


def test_answers_on_a_busy_board_keep_to_their_budgets(busy):
    def asked(**budget):
        yield busy.request("GET", "/v1/brief", params=budget)
        yield busy.request("POST", "/v1/context", json={"files": ["src/db.py"], **budget})

    for response, limit in zip(asked(), (300, 600), strict=True):
        assert limit / 2 < count_tokens(response.text) <= limit
        assert "Left out: " in response.json()["text"]
    for budget in 50, 80, 150, 1000:
        assert all(count_tokens(response.text) <= budget for response in asked(max_tokens=budget))
    for query in "connections run out", "fails", "billing":
        found = busy.request("GET", "/v1/entries/search", params={"q": query})
        assert len(found.json()["items"]) == 5
        assert count_tokens(found.text) <= 350


def test_context_is_not_crowded_out_by_others_globs_and_takes_globs_itself(file_board):
    agent = file_board.operator
    agent.remember("Wanted", scopes=["src/db.py"])
    crowd = [
        {"text": str(n), "scopes": [f"docs/{n}/{m}/*.md" for m in range(20)]} for n in range(30)
    ]
    agent.post("/v1/entries/import", entries=crowd)
    for path in "src/db.py", "src/*.py":
        assert agent.post("/v1/context", files=[path])["text"] == "Entries:\n- #1 discovery: Wanted"
    assert "#31 " in agent.post("/v1/context", files=["."])["text"]
