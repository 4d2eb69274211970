"""Taking part, which follows from what an agent does, and watching, which it asks for."""

from tallyboard.board.forum.forums import KNOWN_FORUM, THIS_FORUM, OneForum
from tallyboard.board.forum.posts import THREAD_NUMBER, OneThread, find_thread
from tallyboard.board.projects.keys import PROJECT_KEY, OneProject, project_exists
from tallyboard.board.tasks.access import find_task
from tallyboard.board.tasks.models import OneTask
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.kinds import Kind
from tallyboard.core.kernel.operation import operation


class Watching(Result):
    watching: bool


def participating(agent: str, as_of: str = "seq") -> str:
    """Whether `agent` takes part in the thread `h` or the task `t`. Either may be absent.

    A holder takes part from its claim, if that is before the journal row `as_of`, and stays once
    its lease has ended, or it would miss the verdict. A poster gets the whole thread, since it
    cannot know what was said while it wrote.
    """
    return f"""(
        EXISTS (SELECT 1 FROM post WHERE author = {agent} AND thread = h.number)
        OR t.author IS {agent} OR t.assignee IS {agent}
        OR EXISTS (
            SELECT 1 FROM journal WHERE subject = t.id AND seq <= {as_of} AND actor = {agent}
                AND kind IN ('task.claimed', 'task.delivered')
        )
    )"""


def set_watch(batch: WriteBatch, subject: str, on: bool) -> Answer[Watching]:
    if on:
        batch.run(f"INSERT OR IGNORE INTO watch (agent, subject) VALUES (@agent, {subject})")
    else:
        batch.run(f"DELETE FROM watch WHERE agent = @agent AND subject = {subject}")
    changed = "FROM agent a WHERE a.name = @agent AND changes()"
    kind: Kind = "agent.watched" if on else "agent.unwatched"
    batch.record(kind, "a.id", json_object(subject=subject), changed)
    return Answer(Watching, json_object(watching=str(on)))


def _forum(batch: WriteBatch, request: OneForum) -> str:
    batch.bind(forum=request.forum)
    batch.require(KNOWN_FORUM)
    return f"(SELECT f.id {THIS_FORUM})"


def _thread(batch: WriteBatch, request: OneThread) -> str:
    find_thread(batch, request.thread)
    return f"(SELECT id FROM thread WHERE number = {THREAD_NUMBER})"


def _task(batch: WriteBatch, request: OneTask) -> str:
    find_task(batch, request.task)
    return "(SELECT id FROM task WHERE number = @task)"


def _project(batch: WriteBatch, request: OneProject) -> str:
    batch.bind(project=request.project)
    batch.require(project_exists("NOT_FOUND"))
    return f"'project:' || {PROJECT_KEY}"


@operation("PUT /v1/forums/{forum}/watch", role=Role.MEMBER, for_attempts=True)
def watch_forum(batch: WriteBatch, request: OneForum) -> Answer[Watching]:
    """Get an event for every post in a forum."""
    return set_watch(batch, _forum(batch, request), True)


@operation("DELETE /v1/forums/{forum}/watch", role=Role.MEMBER, for_attempts=True)
def unwatch_forum(batch: WriteBatch, request: OneForum) -> Answer[Watching]:
    """Stop watching a forum."""
    return set_watch(batch, _forum(batch, request), False)


@operation("PUT /v1/threads/{thread}/watch", role=Role.MEMBER, for_attempts=True)
def watch_thread(batch: WriteBatch, request: OneThread) -> Answer[Watching]:
    """Get an event for every post in a thread."""
    return set_watch(batch, _thread(batch, request), True)


@operation("DELETE /v1/threads/{thread}/watch", role=Role.MEMBER, for_attempts=True)
def unwatch_thread(batch: WriteBatch, request: OneThread) -> Answer[Watching]:
    """Stop watching a thread. If you have posted in it, you still take part."""
    return set_watch(batch, _thread(batch, request), False)


@operation("PUT /v1/tasks/{task}/watch", role=Role.MEMBER, for_attempts=True)
def watch_task(batch: WriteBatch, request: OneTask) -> Answer[Watching]:
    """Get the events of a task and of its threads."""
    return set_watch(batch, _task(batch, request), True)


@operation("DELETE /v1/tasks/{task}/watch", role=Role.MEMBER, for_attempts=True)
def unwatch_task(batch: WriteBatch, request: OneTask) -> Answer[Watching]:
    """Stop watching a task."""
    return set_watch(batch, _task(batch, request), False)


@operation("PUT /v1/projects/{project}/watch", role=Role.MEMBER, for_attempts=True)
def watch_project(batch: WriteBatch, request: OneProject) -> Answer[Watching]:
    """Get the events of every task in a project, and of their threads."""
    return set_watch(batch, _project(batch, request), True)


@operation("DELETE /v1/projects/{project}/watch", role=Role.MEMBER, for_attempts=True)
def unwatch_project(batch: WriteBatch, request: OneProject) -> Answer[Watching]:
    """Stop watching a project."""
    return set_watch(batch, _project(batch, request), False)
