from hashlib import sha256

from tests.support.boards import refused

TABLES = ("thread", "post", "artifact", "term", "document", "watch", "journal")


def test_thread_arrives_with_its_post_attachments_and_metadata(board, ada, bob):
    task, stored = ada.add(), ada.post("/v1/artifacts", content="old")["sha256"]
    started = ada.post(
        "/v1/threads",
        title="Plan",
        body="  Two steps.\n",
        task=1,
        to=["Bob", "bob"],
        watch=True,
        metadata={"a": 1},
        post_metadata={"b": 2},
        attachments=[{"content": "bmV3", "encoding": "base64", "name": "new.txt"}, stored],
    )
    thread, post = started["thread"], started["post"]
    assert (thread["forum"], thread["task_id"], thread["metadata"]) == ("general", task, {"a": 1})
    assert (thread["watching"], thread["participating"], thread["posts"]) == (True, True, 1)
    assert (post["body"], post["to"], post["metadata"]) == ("  Two steps.\n", ["bob"], {"b": 2})
    assert post["attachments"] == [
        {"sha256": sha256(b"new").hexdigest(), "name": "new.txt", "size": 3},
        {"sha256": stored, "name": None, "size": 3},
    ]
    assert bob.get(f"/v1/artifacts/{post['attachments'][0]['sha256']}")["content"] == "new"
    assert ada.get(f"/v1/threads/{thread['id']}") == thread
    assert bob.get("/v1/threads/1/posts")["items"] == [post]
    assert board.journal("post.created")[0].body == post


def test_thread_that_is_refused_late_in_its_batch_leaves_nothing(board, ada):
    def counts():
        return [board.sql(f"SELECT count(*) FROM {table}") for table in TABLES]

    before = counts()
    with refused("NOT_FOUND", "attachments"):
        ada.say(metadata={"a": 1}, watch=True, attachments=[{"content": "new"}, "0" * 64])
    assert counts() == before


def test_misspelled_recipient_is_offered_the_name_and_case_does_not_matter(board, ada, guest):
    engineer = board.member("engineer")
    with refused("INVALID_BODY", "nearest is `engineer`"):
        ada.say(to=["enginer"])
    with refused("INVALID_BODY", "no active member `gus`"):
        ada.say(to=["engineer", "gus"])
    ada.say(to=["Engineer"])
    assert engineer.events("reason") == [("addressed",)]


def test_bad_fields_are_refused_by_name(ada):
    for code, field, value in [
        ("INVALID_BODY", "body", " \n"),
        ("TOO_LONG", "body", "x" * 100_001),
        ("NOT_FOUND", "forum", "genral"),
        ("NOT_FOUND", "task", 7),
        ("INVALID_BODY", "attachments", [{"name": "empty"}]),
        ("INVALID_BODY", "post_metadata", {"_x": 1}),
    ]:
        with refused(code, field):
            ada.say(**{field: value})


def test_reply_stays_within_its_thread_and_follows_its_cause(board, ada, bob):
    first, other = ada.say(), ada.say()
    for post in other["id"], 99:
        with refused("INVALID_BODY", "reply_to"):
            bob.say(thread=1, reply_to=post)
    second = bob.say(thread=1)
    assert ada.say(thread=1, reply_to=second["number"])["reply_to"] == second["id"]
    *_, cause, reply = board.journal("post.created")
    assert reply.parent == cause.seq
    pages = ada.pages(f"/v1/threads/{first['thread_id']}/posts", limit=2)
    assert [[post["number"] for post in page] for page in pages] == [[1, 3], [4]]


def test_two_agents_with_one_idempotency_key_make_two_posts(ada, bob):
    ada.say()
    posts = [agent.say(thread=1, headers={"Idempotency-Key": "k"}) for agent in (ada, bob, ada)]
    assert [post["number"] for post in posts] == [2, 3, 2]


def test_participating_and_watching_are_independent(ada, bob):
    def state():
        thread = bob.get("/v1/threads/1")
        return thread["participating"], thread["watching"]

    ada.say(to=["bob"])
    assert state() == (False, False)
    assert bob.watch("threads/1") is bob.watch("threads/1") is True
    assert state() == (False, True)
    bob.say(thread=1)
    assert bob.watch("threads/1", "DELETE") is False
    assert state() == (True, False)


def test_threads_are_listed_by_forum_task_part_and_words(ada, bob):
    def numbers(**filters):
        return [thread["number"] for thread in bob.get("/v1/threads", **filters)["items"]]

    forum = ada.post("/v1/forums", key="Ops", description="Running things")
    with refused("NAME_TAKEN"):
        bob.post("/v1/forums", key="ops")
    ada.say(forum="ops", metadata={"ticket": "T-1"}), ada.say(task=bob.add()), ada.say()
    ada.say("A late mention of otters", thread=1)
    bob.watch("threads/3")
    assert numbers() == [3, 2, 1]
    assert numbers(forum="ops") == numbers(forum=forum["id"]) == numbers(ticket="T-1") == [1]
    assert numbers(q="otter") == [1]
    assert numbers(task=1) == numbers(participating=True) == [2]
    assert (numbers(watching=True), numbers(watching=False)) == ([3], [2, 1])
    assert [(x["key"], x["threads"]) for x in bob.get("/v1/forums")["items"]] == [
        ("ops", 1),
        ("general", 2),
    ]


def test_only_what_exists_can_be_watched(ada):
    for what in "forums/none", "threads/9", "tasks/9", "projects/none":
        with refused("NOT_FOUND"):
            ada.watch(what)


def test_guest_cannot_read_an_attachment_even_on_a_public_task(ada, guest):
    post = ada.say(task=ada.add(visibility="public"), attachments=[{"content": "private"}])
    with refused("NOT_FOUND"):
        guest.get(f"/v1/artifacts/{post['attachments'][0]['sha256']}")
