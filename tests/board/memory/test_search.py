import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tallyboard.board.memory import ranking
from tests.support.commands import tally_json

CORPUS, QUERIES = (Path(__file__).with_name(f"{name}.jsonl") for name in ("corpus", "queries"))
"""Written and labelled by a model."""

# Raise these when the scores rise. Never lower them.
THRESHOLDS = {"search, hybrid": 0.88, "context": 0.95, "brief": 0.95}

AWKWARD = [
    *("status: done", 'timeout "error', "pre-edit", "don't", "src/db.py", "100%", "AND", "C++"),
    *("rm -rf", "->", "type:ignore"),
]


@pytest.fixture(params=["hybrid", "keyword"])
def mode(request):
    if request.param == "hybrid":
        request.getfixturevalue("model")
    return request.param


def test_text_that_looks_like_syntax_is_found_with_or_without_the_model(mode, ada):
    ada.remember("The C compiler is at 100 now, so do edit the db")
    numbers = {text: ada.remember(f"We saw {text} yesterday") for text in AWKWARD}
    numbers["用户身份"] = numbers["败"] = ada.remember("验证用户身份失败")
    numbers["user agent"] = ada.remember("parseUserAgent is slow")
    for text, number in numbers.items():
        assert ada.recall(text)[0] == number, text
    assert ada.get("/v1/entries/search", q="x")["mode"] == mode


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(
    st.text(
        st.one_of(st.characters(codec="utf-8"), st.sampled_from("\"*():^-+ \0'AN用")), min_size=1
    )
)
def test_any_string_is_a_valid_query(file_board, query):
    assert file_board.operator.recall(query) == []


def test_filters_apply_before_ranking_and_work_inside_the_query(mode, ada, bob):
    for start in 0, 50, 100:
        crowd = [{"text": f"Cache timeout {start + n}"} for n in range(50)]
        ada.post("/v1/entries/import", entries=crowd, project="big")
    long = "Among a great many other things, somebody once mentioned a cache in passing."
    small = bob.remember(long, project="small", type="decision")
    assert small not in ada.recall("cache timeout")
    assert ada.recall("cache timeout", project="small") == [small]
    for inline in "project:small", "by:bob", "type:decision":
        assert ada.recall(f"cache {inline} timeout") == ada.recall(inline) == [small]


def test_candidate_is_found_only_when_asked_for(ada):
    ada.remember("A guess about caches", confidence=0.3)
    assert (ada.recall("caches"), ada.recall("caches", candidates=True)) == ([], [1])


def test_entry_written_without_the_model_gets_its_vector_from_the_sweep(
    model, database, open_board
):
    without = open_board(database, model="none").operator
    without.remember("Users get signed out after a few minutes.")
    without.remember("The landing page needs a dark theme.")
    assert without.recall("session expires too soon") == []
    board = open_board(database)
    assert board.operator.recall("signed out") == [1]
    board.sql("UPDATE searchable SET model = 'another', vector = x'00' WHERE number = 2")
    assert board.operator.get("/v1/memory/status")["without_vectors"] == 2
    board.operator.post("/v1/admin/sweep")
    assert board.operator.get("/v1/memory/status")["without_vectors"] == 0
    assert board.operator.recall("session expires too soon")[0] == 1


def test_file_and_sqld_rank_alike_and_no_vector_leaves_the_database(
    model, server, open_board, monkeypatch
):
    monkeypatch.setattr(ranking, "STRETCH", 7)
    boards = [open_board("board.db"), open_board(server.url())]
    entries = [{"text": json.loads(line)["text"]} for line in CORPUS.read_text().splitlines()]
    for board in boards:
        board.operator.post("/v1/entries/import", entries=entries)
    for query in filter(
        None, (json.loads(x).get("text") for x in QUERIES.read_text().splitlines())
    ):
        assert boards[0].operator.recall(query, limit=10) == boards[1].operator.recall(
            query, limit=10
        )
    answer = boards[1].driver.inner.execute(boards[1].driver.batches[-1], False, 10)
    assert len(repr(answer)) < 3000  # Twenty vectors would be 7,900 bytes.


def test_scores_on_the_fixture_stay_above_their_thresholds(model):
    scores = tally_json("memory", "eval", QUERIES, "--corpus", CORPUS)
    assert {each["path"] for each in scores} == THRESHOLDS.keys()
    for each in scores:
        assert each["ndcg_at_10"] >= THRESHOLDS[each["path"]], each


def words_share(bm25, cosines):
    sql = f"""WITH by_words (bm25) AS (SELECT value FROM json_each(?)),
        by_meaning (cosine) AS (SELECT value FROM json_each(?))
        SELECT round(share, 2) FROM ({ranking.SCALES})"""
    with closing(sqlite3.connect(":memory:")) as database:
        return database.execute(sql, [json.dumps(bm25), json.dumps(cosines)]).fetchone()[0]


def test_side_whose_best_stands_out_counts_for_more():
    sharp, flat = [0.8, *[0.2] * 99], [0.8, *[0.78] * 99]
    assert (words_share(sharp, flat), words_share(flat, sharp)) == (0.8, 0.2)
    assert words_share(sharp, [0.8, *[0.5] * 99]) == 0.5
    assert words_share(sharp[:2], flat[:2]) == 0.46
    assert words_share([], sharp) == words_share(sharp, []) == 0.45
