from contextlib import closing

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tallyboard.core.store import schema
from tallyboard.core.store.batch import Batch
from tallyboard.core.store.store import Store, open_driver
from tests.support.boards import refused

AWKWARD = [
    "status: done",
    'timeout "error',
    "pre-edit",
    "don't",
    "src/db.py",
    "100%",
    "AND",
    "C++",
    "rm -rf",
    "NEAR(a b)",
    "title:x*",
    "->",
    "🎉",
    "用户身份",
]


def found(agent, **filters):
    return [(hit["type"], hit["number"]) for hit in agent.get("/v1/search", **filters)["items"]]


def test_words_find_tasks_threads_and_posts_best_first_with_snippets(ada):
    ada.add("Tidy up", body="filler " * 200 + "The caches were flushed twice. " + "filler " * 200)
    thread = ada.say("See the graphs.", title="Cache is cold")["thread_id"]
    ada.say("It is the café's cache, I think, though I have not looked very hard.", thread=1)
    ada.say("Unrelated", thread=1)
    hits = ada.get("/v1/search", q="caching")["items"]
    assert [(hit["type"], hit["title"], hit["thread_id"]) for hit in hits] == [
        ("thread", "Cache is cold", thread),
        ("post", "Cache is cold", thread),
        ("task", "Tidy up", None),
    ]
    assert hits[0]["score"] >= hits[1]["score"] >= hits[2]["score"] > 0
    assert "caches were flushed" in hits[2]["snippet"]
    assert len(hits[2]["snippet"]) <= 240
    assert found(ada, q="CAFE") == found(ada, q="cache", type="post") == [("post", 2)]
    assert (found(ada, q="graphs"), found(ada, q="graphs", type="post")) == (
        [("thread", 1)],
        [("post", 1)],
    )
    assert [len(page) for page in ada.pages("/v1/search", q="cache", limit=2)] == [2, 1]


def test_all_words_are_wanted_and_some_will_do_only_if_nothing_has_all(ada):
    ada.say("red apple"), ada.say("apple red"), ada.say("green apple")
    assert len(found(ada, q="red apple")) == 2
    assert found(ada, q='"red apple"') == [("thread", 1)]
    assert not ada.get("/v1/search", q="red apple")["partial"]
    loose = ada.get("/v1/search", q="green pear")
    assert (loose["partial"], [hit["number"] for hit in loose["items"]]) == (True, [3])


def test_text_that_looks_like_syntax_is_found_as_it_is(ada):
    ada.say("C is at 100 now", title="Decoy")
    for text in AWKWARD:
        body = f"验证{text}失败" if text == "用户身份" else f"Before {text} after"
        post = ada.say(body, thread=1)
        assert found(ada, q=text) == [("post", post["number"])], text


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.text(st.one_of(st.characters(codec="utf-8"), st.sampled_from("\"*():^-+ \0'ANDOR用"))))
def test_any_string_is_a_valid_query(file_board, query):
    for path in "/v1/search", "/v1/threads":
        assert file_board.operator.get(path, q=query)["next_cursor"] is None


def test_metadata_is_flattened_and_filters_combine(ada):
    metadata = {
        "env": {"the_region": "eu", "zones": [1, 2.5, [3]]},
        "steps": [{"name": "a=b"}, {"name": "c", "ok": True}],
        "keywords": ["cache", "cache"],
        "owner": None,
        "text": "[1]",
    }
    ada.add(metadata=metadata)
    ada.say(metadata={"env": {"the_region": "eu"}, "ticket": "T-1"})
    ada.say("Reply", thread=1, metadata={"external_refs": [{"system": "x", "value": "T-1"}]})
    for term in ["env.zones=1", "env.zones=2.5", "env.zones=3", "steps.name=a=b", "steps.ok=true"]:
        assert found(ada, meta=term) == [("task", 1)], term
    assert found(ada, meta=["owner=null", "text=[1]"], keyword="cache") == [("task", 1)]
    assert found(ada, meta="env.the_region=eu") == [("thread", 1), ("task", 1)]
    assert found(ada, meta=["env.the_region=eu", "steps.name=c"]) == [("task", 1)]
    assert found(ada, ticket="T-1") == [("post", 2), ("thread", 1)]
    assert found(ada, ticket="T-1", q="reply", forum="general") == [("post", 2)]
    assert found(ada, meta="the_region=eu") == found(ada) == []
    with refused("INVALID_BODY", "KEY=VALUE"):
        found(ada, meta="region")


def test_edited_task_is_found_by_what_it_says_now_and_keeps_its_mark(ada, guest):
    guest.edit(guest.add("Walrus", metadata={"a": 1}), title="Narwhal", metadata={"a": 2})
    assert found(ada, q="walrus") == found(ada, meta="a=1") == []
    [hit] = ada.get("/v1/search", q="narwhal", meta="a=2")["items"]
    assert hit["untrusted"]


def test_tasks_from_before_the_forum_are_indexed_by_its_migration(database, open_board):
    with closing(Store(open_driver(database))) as store:
        schema.migrate(store, schema.migrations()[:1])
        batch = Batch()
        batch.run("""
            INSERT INTO task (
                id, status, mode, is_group, priority, visibility, review, lease_hours, max_attempts,
                author, by_guest, untrusted, featured, created_at, labels, title, body, metadata
            )
            VALUES ('tsk_1', 'draft', 'exclusive', 0, 2, 'team', 'required', 1, 1, 'operator', 0, 0,
                0, 1, '[]', 'Walrus', '', '{"a":[1]}')
        """)
        batch.run("""
            INSERT INTO journal (at, actor, kind, subject, body, salt)
            VALUES (1, 'operator', 'task.created', 'tsk_1', json_object(
                'status', 'draft', 'lease_hours', 1, 'max_attempts', 1,
                'metadata', json('{"a":[1]}')
            ), randomblob(16))
        """)
        store.execute(batch)
    assert found(open_board(database).operator, q="walrus", meta="a=1") == [("task", 1)]
