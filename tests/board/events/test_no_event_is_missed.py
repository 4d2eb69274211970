import pytest

from tallyboard import Client
from tests.support.chatter import READERS, chatter
from tests.support.racing import at_once

WRITERS, POSTS = 8, 2000


@pytest.mark.slow
@pytest.mark.parametrize("database", ["file", "http"], indirect=True)
def test_four_restarting_readers_get_all_that_concerns_them_of_2000_posts(database, tmp_path):
    board = {"db": database, "home": str(tmp_path / "home")}
    with Client(**board) as lead:
        names = [*READERS, *(f"writer-{number}" for number in range(WRITERS))]
        as_ = {name: board | {"key": lead.register(name=name).api_key} for name in names}
        lead.create_forum(key="other")
        for forum in "general", "general", "other", "other":
            lead.start_thread(title="Topic", body="Opening", forum=forum)
        for name, method, fields in [
            ("participant", "add_post", {"thread": 1, "body": "I am in"}),
            ("watcher", "watch_thread", {"thread": 2}),
            ("forum-watcher", "watch_forum", {"forum": "other"}),
        ]:
            with Client(**as_[name]) as reader:
                getattr(reader, method)(**fields)

        readers = [("read", as_[name], name, WRITERS) for name in READERS]
        writers = [("write", as_[f"writer-{n}"], n, POSTS // WRITERS) for n in range(WRITERS)]
        received = at_once(chatter, readers + writers)

        posts = [(n, post) for n in range(1, 5) for post in lead.each(lead.list_posts, thread=n)]
    posts.sort(key=lambda each: each[1].number)
    assert len(posts) == POSTS + 5
    for name, followed, got in zip(READERS, [(), (1,), (2,), (3, 4)], received, strict=False):
        concerning = [post for thread, post in posts if thread in followed or name in post.to]
        assert got == [post.id for post in concerning if post.author != name], name
