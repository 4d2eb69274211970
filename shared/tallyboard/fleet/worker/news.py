"""What has happened to a task since its running agent last heard of it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from tallyboard.board.briefing.bundle import Bundle
from tallyboard.board.tasks.models import Task
from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.admission import Input, admit
from tallyboard.fleet.worker.identity import is_an_attempt_on
from tallyboard.fleet.worker.prompt import sections
from tallyboard.fleet.worker.recipe import Recipe

MAX_TURNS = 10
"""Two agents that comment on each other's tasks must not keep each other running."""


@dataclass
class News:
    client: Client
    task: Task
    """As the agent has it."""
    last_post: int
    from_guests: bool
    max_tokens: int
    turns: int = 0

    @classmethod
    def since(cls, client: Client, task: Task, bundle: Bundle, recipe: Recipe) -> Self:
        last_post = max((post.number for post in bundle.posts), default=0)
        return cls(client, task, last_post, recipe.from_guests, recipe.policy.context_tokens)

    def take(self) -> str | None:
        """If the board cannot be read just now, the next attempt or the reviewer will see it."""
        with suppress(TallyError):
            if self.turns < MAX_TURNS and (found := self._read()):
                self.turns += 1
                return sections(*found)
        return None

    def _read(self) -> list[tuple[str, str]]:
        client, task, found = self.client, self.task, []
        now = client.get_task(task=task.id).task
        posts = [
            post
            for post in client.each(client.list_comments, task=task.id)
            if post.number > self.last_post and not is_an_attempt_on(task.number, post.author)
        ]
        if now.revision != task.revision and (self.from_guests or not now.untrusted):
            self.task = now
            found += [(f"# The task has been edited: {now.title}", now.body)]
            found += [("## Acceptance criterion", now.acceptance or "")]
        self.last_post = max([self.last_post, *(post.number for post in posts)])
        found += [
            (f"# A new comment from {post.author}", post.body)
            for post in posts
            if not post.untrusted
        ]
        inputs = [Input(str(place), text) for place, (_, text) in enumerate(found)]
        kept = admit(inputs, self.max_tokens).texts if found else {}
        return [(found[int(place)][0], text) for place, text in kept.items()]
