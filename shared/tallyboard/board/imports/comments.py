"""Bringing in an issue's comments, each at most once."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from tallyboard.board.forum.comments import FIRST_THREAD, open_discussion
from tallyboard.board.forum.posts import copy_posts
from tallyboard.board.tasks.access import find_task
from tallyboard.board.tasks.models import OneTask
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import Body, Request, Result, Word
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation

MAX_COMMENTS = 100


class ImportedComment(Request):
    external_id: Word
    body: Body
    """It should say who wrote it. Nobody that it names is told."""
    untrusted: bool = False


Comments = Annotated[list[ImportedComment], Field(max_length=MAX_COMMENTS)]


class ImportComments(OneTask):
    comments: Annotated[Comments, Field(min_length=1)]


class CommentsImported(Result):
    created: int


def add_comments(batch: WriteBatch, comments: Sequence[ImportedComment]) -> None:
    """To `@task`, if there is one."""
    open_discussion(batch)
    copy_posts(
        batch, FIRST_THREAD, [dict(x) for x in {x.external_id: x for x in comments}.values()]
    )


@operation("POST /v1/tasks/{task}/comments/import", role=Role.MEMBER, repeatable=True, tag="tasks")
def import_comments(batch: WriteBatch, request: ImportComments) -> Answer[CommentsImported]:
    """Add another tracker's comments to a task, passing over those whose `external_id` it has."""
    find_task(batch, request.task)
    count = f"coalesce((SELECT posts FROM thread WHERE number = {FIRST_THREAD}), 0)"
    before = batch.keep("posts_before", count)
    add_comments(batch, request.comments)
    return Answer(CommentsImported, json_object(created=f"{count} - {before}"))
