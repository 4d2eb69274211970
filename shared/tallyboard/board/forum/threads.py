"""Starting and finding threads."""

from typing import Any, Literal

from pydantic import Field

from tallyboard.board.forum.filters import THREAD_OF_DOCUMENT, Filters, has_terms, has_words
from tallyboard.board.forum.forums import FORUM_KEY, KNOWN_FORUM, watching
from tallyboard.board.forum.posts import (
    NEW_POST,
    THREAD_NUMBER,
    Message,
    OneThread,
    Post,
    find_thread,
    write_post,
)
from tallyboard.board.forum.query import parse
from tallyboard.board.forum.watching import participating, set_watch
from tallyboard.board.tasks.access import find_task
from tallyboard.core.kernel.batches import Answer, ReadBatch, WriteBatch, json_object
from tallyboard.core.kernel.fields import Metadata, Reference, Result, Title, Word, to_json
from tallyboard.core.kernel.identity import Role, new_id
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.pages import Page, beyond_cursor, page


class StartThread(Message):
    title: Title
    forum: Word = "general"
    task: Reference | None = None
    """The task that it is about. Those who take part in the task, or watch it, get its posts."""
    watch: bool = False
    metadata: Metadata = Field(default_factory=dict)
    post_metadata: Metadata = Field(default_factory=dict)
    """The opening post's own."""


class ListThreads(Filters):
    forum: Word | None = None
    task: Reference | None = None
    watching: bool | None = None
    participating: bool | None = None
    sort: Literal["newest", "activity"] = "newest"
    """With `activity`, the thread with the latest post comes first."""


class Thread(Result):
    id: str
    number: int
    forum: str
    title: str
    task_id: str | None
    author: str
    posts: int
    watching: bool
    participating: bool
    metadata: dict[str, Any]
    created_at: int
    last_post_at: int


class Started(Result):
    thread: Thread
    post: Post


class ThreadPage(Page[Thread]):
    pass


THREADS = "FROM thread h LEFT JOIN task t ON t.number = h.task"
THIS_THREAD = f"{THREADS} WHERE h.number = {THREAD_NUMBER}"
_STORED = {"task_id": "t.id", "metadata": "json(h.metadata)"}
_TO_THE_CALLER = {"watching": watching("h.id"), "participating": participating("@agent")}
THREAD = json_object(
    "h", "id number forum title author posts created_at last_post_at", **_STORED, **_TO_THE_CALLER
)
THE_THREAD = f"json((SELECT {THREAD} {THIS_THREAD}))"


def record_thread(batch: WriteBatch) -> None:
    """Journal the bound `thread`, if it exists."""
    body = json_object("h", "number forum title", **_STORED)
    cause = "(SELECT max(seq) FROM journal WHERE subject = t.id)"
    batch.record("thread.created", "h.id", body, THIS_THREAD, parent=cause)


@operation("POST /v1/threads", role=Role.MEMBER, status=201, for_attempts=True)
def start_thread(batch: WriteBatch, request: StartThread) -> Answer[Started]:
    """Start a thread with its opening post."""
    batch.bind(thread=new_id("thr"), forum=request.forum)
    batch.require(KNOWN_FORUM)
    if request.task is not None:
        find_task(batch, request.task)
    batch.run(
        f"""
        INSERT INTO thread (id, forum, task, author, created_at, last_post_at, title, metadata)
        VALUES (
            :thread, {FORUM_KEY}, {"NULL" if request.task is None else "@task"}, @agent, @now, @now,
            :title, :metadata
        )
        """,
        title=request.title,
        metadata=to_json(request.metadata),
    )
    record_thread(batch)
    write_post(batch, request, request.post_metadata)
    if request.watch:
        set_watch(batch, ":thread", True)
    return Answer(Started, json_object(thread=THE_THREAD, post=NEW_POST))


@operation("GET /v1/threads", role=Role.MEMBER)
def list_threads(batch: ReadBatch, request: ListThreads) -> Answer[ThreadPage]:
    """List threads, in the order of `sort`. `q` looks in every post, the rest in its metadata."""
    batch.bind(forum=request.forum, watching=request.watching, participating=request.participating)
    conditions = has_terms(batch, request, "h.number * 4 + 1")
    conditions += [
        f"({sql}) = :{name}"
        for name, sql in _TO_THE_CALLER.items()
        if getattr(request, name) is not None
    ]
    if request.forum:
        batch.require(KNOWN_FORUM)
        conditions.append(f"h.forum = {FORUM_KEY}")
    if request.task is not None:
        find_task(batch, request.task)
        conditions.append("h.task = @task")
    if words := has_words(batch, parse(request.q or "")):
        conditions.append(f"""h.number IN (
            SELECT {THREAD_OF_DOCUMENT} FROM document WHERE {" AND ".join(words)}
        )""")
    place = "h.number" if request.sort == "newest" else "h.last_post"
    chosen = " AND ".join([*conditions, beyond_cursor(place)])
    rows = f"SELECT {place} AS number, {THREAD} AS item {THREADS} WHERE {chosen}"
    return page(batch, request, ThreadPage, rows)


@operation("GET /v1/threads/{thread}", role=Role.MEMBER)
def get_thread(batch: ReadBatch, request: OneThread) -> Answer[Thread]:
    """Read one thread, without its posts."""
    find_thread(batch, request.thread)
    return Answer(Thread, THE_THREAD)


@operation("POST /v1/threads/{thread}/seen", role=Role.MEMBER, repeatable=True)
def mark_seen(batch: WriteBatch, request: OneThread) -> Answer[Thread]:
    """Take a post to you out of your needs. Replying or acking its event does that too."""
    find_thread(batch, request.thread)
    batch.run(f"DELETE FROM mention WHERE agent = @agent AND thread = {THREAD_NUMBER}")
    return Answer(Thread, THE_THREAD)
