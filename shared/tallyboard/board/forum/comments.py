"""Comments: a task's discussion, for someone who need not know of threads."""

from tallyboard.board.forum.posts import (
    NEW_POST,
    POST,
    Message,
    Posted,
    PostPage,
    write_post,
)
from tallyboard.board.forum.threads import record_thread
from tallyboard.board.tasks.access import find_task
from tallyboard.board.tasks.models import OneTask
from tallyboard.core.kernel.batches import Answer, ReadBatch, WriteBatch, json_object
from tallyboard.core.kernel.identity import Role, new_id
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.pages import PageRequest, beyond_cursor, page


class Comment(Message, OneTask):
    pass


class ListComments(OneTask, PageRequest):
    pass


FIRST_THREAD = "(SELECT min(number) FROM thread WHERE task = @task)"


def open_discussion(batch: WriteBatch) -> None:
    """Start a thread on `@task`, if there is such a task and it has none."""
    batch.bind(thread=new_id("thr"))
    batch.run(f"""
        INSERT INTO thread (id, forum, task, author, created_at, last_post_at, title, metadata)
        SELECT :thread, 'general', @task, @agent, @now, @now, 'Task ' || @task, '{{}}'
        WHERE @task NOT NULL AND {FIRST_THREAD} IS NULL
    """)
    record_thread(batch)


@operation("POST /v1/tasks/{task}/comments", role=Role.MEMBER, status=201, for_attempts=True)
def comment_on_task(batch: WriteBatch, request: Comment) -> Answer[Posted]:
    """Post in a task's first thread, which this starts if need be. Its next attempt reads it."""
    find_task(batch, request.task)
    open_discussion(batch)
    write_post(batch, request, {}, thread=FIRST_THREAD)
    return Answer(Posted, json_object(post=NEW_POST))


@operation("GET /v1/tasks/{task}/comments", role=Role.MEMBER)
def list_comments(batch: ReadBatch, request: ListComments) -> Answer[PostPage]:
    """List the posts of all a task's threads, oldest first."""
    find_task(batch, request.task)
    rows = f"""
        SELECT p.number, {POST} AS item FROM thread h CROSS JOIN post p ON p.thread = h.number
        WHERE h.task = @task AND {beyond_cursor("p.number", newest_first=False)}
    """
    return page(batch, request, PostPage, rows, newest_first=False)
