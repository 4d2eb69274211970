"""Forums: the places that threads are in."""

from typing import Any

from pydantic import Field

from tallyboard.core.kernel.batches import Answer, ReadBatch, WriteBatch, json_object
from tallyboard.core.kernel.fields import (
    Description,
    Key,
    Metadata,
    Request,
    Result,
    Title,
    Word,
    to_json,
)
from tallyboard.core.kernel.identity import Role, new_id
from tallyboard.core.kernel.metadata import ByMetadata, has_metadata
from tallyboard.core.kernel.names import known
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.pages import Page, beyond_cursor, page
from tallyboard.core.store.guards import Guard, refuse


class Forum(Result):
    id: str
    key: str
    title: str
    description: str
    metadata: dict[str, Any]
    threads: int
    watching: bool
    created_at: int


class ForumPage(Page[Forum]):
    pass


class OneForum(Request):
    forum: Word
    """Its key or id."""


class CreateForum(Request):
    key: Key
    title: Title | None = None
    description: Description = ""
    metadata: Metadata = Field(default_factory=dict)


def watching(subject: str, agent: str = "@agent") -> str:
    return f"EXISTS (SELECT 1 FROM watch WHERE agent = {agent} AND subject = {subject})"


FORUM_KEY = "coalesce((SELECT key FROM forum WHERE id = :forum), lower(:forum))"
THIS_FORUM = f"FROM forum f WHERE f.key = {FORUM_KEY}"
KNOWN_FORUM = known("forum", "forum", "key", "FROM forum WHERE true", "NOT_FOUND", FORUM_KEY)
KEY_IS_FREE = Guard(
    f"NOT EXISTS (SELECT 1 {THIS_FORUM})",
    refuse("NAME_TAKEN", "There is a forum `{forum}` already. Post in it, or choose another key."),
)

_STORED = {"metadata": "json(f.metadata)"}
FORUM = json_object(
    "f",
    "id key title description created_at",
    **_STORED,
    threads="(SELECT count(*) FROM thread WHERE forum = f.key)",
    watching=watching("f.id"),
)
THE_FORUM = Answer(Forum, f"(SELECT {FORUM} {THIS_FORUM})")


@operation("POST /v1/forums", role=Role.MEMBER, status=201)
def create_forum(batch: WriteBatch, request: CreateForum) -> Answer[Forum]:
    """Create a forum. Every board starts with `general`."""
    batch.bind(forum=request.key)
    batch.require(KEY_IS_FREE)
    batch.run(
        """
        INSERT INTO forum (id, key, title, description, metadata, created_at)
        VALUES (:id, :forum, coalesce(:title, :forum), :description, :metadata, @now)
        """,
        id=new_id("frm"),
        title=request.title,
        description=request.description,
        metadata=to_json(request.metadata),
    )
    body = json_object("f", "key title description", **_STORED)
    batch.record("forum.created", "f.id", body, THIS_FORUM)
    return THE_FORUM


@operation("GET /v1/forums", role=Role.MEMBER)
def list_forums(batch: ReadBatch, request: ByMetadata) -> Answer[ForumPage]:
    """List forums, newest first."""
    chosen = [*has_metadata(batch, request, "number * -2 - 1"), beyond_cursor("number")]
    rows = f"SELECT number, {FORUM} AS item FROM forum f WHERE {' AND '.join(chosen)}"
    return page(batch, request, ForumPage, rows)


@operation("GET /v1/forums/{forum}", role=Role.MEMBER)
def get_forum(batch: ReadBatch, request: OneForum) -> Answer[Forum]:
    """Read one forum."""
    batch.bind(forum=request.forum)
    batch.require(KNOWN_FORUM)
    return THE_FORUM
