"""Captures: a conversation or a work log, kept as episodes until someone confirms them."""

import re
import textwrap
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from tallyboard.board.memory.writing import NewEntry, insert_entry
from tallyboard.board.projects.keys import PROJECT_KEY, use_project
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import PLAIN, Key, Line, Request, Result, Word, to_json
from tallyboard.core.kernel.identity import Role, new_id
from tallyboard.core.kernel.masking import masked
from tallyboard.core.kernel.operation import operation

EPISODE_CONFIDENCE = 0.4
SHORTEST_EPISODE = 40  # A shorter passage is joined to its neighbour.
LONGEST_EPISODE = 2000
MAX_EPISODES = 200

Passage = Annotated[str, StringConstraints(max_length=200_000), PLAIN]


class Said(Request):
    role: Word | None = None
    content: Passage


class Capture(Request):
    text: Passage | None = None
    messages: Annotated[list[Said], Field(max_length=1000)] | None = None
    project: Key | None = None
    source_ref: Line | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.text is None) == (self.messages is None):
            raise ValueError("Send either `text` or `messages`.")
        return self


class Captured(Result):
    id: str
    episodes: int


class Waiting(Result):
    id: str | None = None
    author: str = ""
    project: str | None = None
    source_ref: str | None = None
    episodes: list[str] = Field(default_factory=list)


def episodes_of(request: Capture) -> list[str]:
    """A paragraph or a message each. Nothing is dropped."""
    said = [f"{x.role}: {x.content}" if x.role else x.content for x in request.messages or []]
    episodes: list[str] = []
    for passage in said or re.split(r"\n\s*\n", request.text or ""):
        for part in textwrap.wrap(
            passage.strip(), LONGEST_EPISODE, replace_whitespace=False, expand_tabs=False
        ):
            if episodes and len(episodes[-1]) < SHORTEST_EPISODE:
                episodes[-1] += f"\n{part}"
            else:
                episodes.append(part)
    return episodes


@operation("POST /v1/captures", role=Role.MEMBER, status=202, for_attempts=True)
def capture(batch: WriteBatch, request: Capture) -> Answer[Captured]:
    """Hand in a conversation or a log. Consolidation makes it into candidate entries."""
    episodes = episodes_of(request)
    if not 0 < len(episodes) <= MAX_EPISODES:
        message = f"That is {len(episodes)} passages, and a capture holds 1 to {MAX_EPISODES}."
        raise TallyError("TOO_LONG" if episodes else "INVALID_BODY", message)
    batch.bind(id=new_id("cap"), source_ref=request.source_ref)
    use_project(batch, request.project)
    batch.run(
        f"""
        INSERT INTO capture (id, author, project, source_ref, episodes)
        VALUES (:id, @agent, {PROJECT_KEY}, coalesce(:source_ref, :id), :episodes)
        """,
        episodes=to_json(masked(episodes, batch.settings)),
    )
    batch.record("capture.received", ":id", json_object(episodes=str(len(episodes))))
    return Answer(Captured, json_object(id=":id", episodes=str(len(episodes))))


def make_episodes(batch: WriteBatch, limit: int) -> None:
    """Turn the oldest capture into entries. Of two sweeps that read it, one finds it gone."""
    oldest = json_object("c", "id author project source_ref", episodes="json(c.episodes)")
    sql = f"coalesce((SELECT {oldest} FROM capture c ORDER BY number LIMIT 1), '{{}}')"
    found = batch.board.read(lambda _: Answer(Waiting, sql))
    batch.bind(capture=found.id, project=found.project, by=found.author)
    for text in found.episodes:
        episode = NewEntry(
            text=text, confidence=EPISODE_CONFIDENCE, source_ref=found.source_ref, tags=["episode"]
        )
        insert_entry(batch, episode, ":by", "EXISTS (SELECT 1 FROM capture WHERE id = :capture)")
    batch.run("DELETE FROM capture WHERE id = :capture")
