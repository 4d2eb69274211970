"""Giving an attempt the entries for the files that its task names, or that it changes."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from tallyboard.board.briefing.bundle import MAX_FILES, Bundle, Item
from tallyboard.board.claims.scopes import RelativeScope
from tallyboard.board.tasks.models import Task
from tallyboard.client.client import Client
from tallyboard.client.drift import DRIFTED, drifted
from tallyboard.core.errors import TallyError
from tallyboard.fleet.worker.recipe import Recipe
from tallyboard.fleet.workspace.workspace import Workspace

LONGEST_LIST = 1500
"""In characters, since the files go in a URL."""
MOST_OF_A_NAME = 3

_WORD = re.compile(r"[\w.@+\[\]/-]+")
_SCOPE = TypeAdapter(RelativeScope)


@dataclass
class Recall:
    client: Client
    recipe: Recipe
    task: Task
    _asked: set[str] = field(default_factory=set)
    _told: set[int] = field(default_factory=set)

    def bundle(self) -> Bundle:
        return self._read([] if self.recipe.is_guest else self._named())

    def completed(self, bundle: Bundle, workspace: Workspace | None) -> Bundle:
        """With the entries for the work so far, and a word on those that may be out of date."""
        entries = {each.number: each for each in bundle.entries}
        if workspace and workspace.notes["continues"]:
            entries |= {each.number: each for each in self._for(workspace, "began")}
        return bundle.model_copy(
            update={"entries": self._telling(list(entries.values()), workspace)}
        )

    def unseen(self, workspace: Workspace) -> list[Item]:
        """For files that the agent has now changed."""
        new = [each for each in self._for(workspace, "saved") if each.number not in self._told]
        return self._telling(new, workspace)

    def _for(self, workspace: Workspace, commit: str) -> list[Item]:
        """If the board cannot be read just now, the work goes on without."""
        if self.recipe.is_guest:
            return []
        with suppress(TallyError):
            span = f"{workspace.notes['base']}...{workspace.notes[commit]}"
            git = workspace.worktree.repository.git
            changed = git.names("diff", "--name-only", "--no-renames", "--no-relative", "-z", span)
            if new := [x for x in changed if x not in self._asked]:
                return [each for each in self._read(new).entries if each.origin]
        return []

    def _read(self, paths: list[str]) -> Bundle:
        files, room = [], LONGEST_LIST
        for path in paths[:MAX_FILES]:
            with suppress(ValidationError):
                if (room := room - len(ascii(path))) >= 0:
                    files.append(_SCOPE.validate_python(path))
        self._asked.update(files)
        tokens = self.recipe.policy.context_tokens
        if not files:
            return self.client.get_bundle(task=self.task.id, max_tokens=tokens)
        return self.client.get_bundle(task=self.task.id, max_tokens=tokens, files=files)

    def _named(self) -> list[str]:
        """A name with no folder stands for the repository's files of that name, if they are few."""
        text = "\n".join([self.task.title, self.task.acceptance or "", self.task.body])
        written = (word.rstrip(".@+[/-") for word in _WORD.findall(text))
        words = dict.fromkeys(x for x in written if re.search(r"\w[./]\w|^\.\w|file$", x))
        if not (words and (workspaces := self.recipe.workspaces)):
            return []
        by_name: dict[str, list[str]] = {}
        with suppress(TallyError):
            base = workspaces.base
            for path in base.repository.git.names("ls-tree", "-r", "-z", "--name-only", base.ref):
                by_name.setdefault(path.rpartition("/")[2], []).append(path)
        found: list[str] = []
        for word in words:
            alike = by_name.get(word.rpartition("/")[2], [])
            alike = [x for x in alike if f"/{x}".endswith(f"/{word.removeprefix('./')}")]
            found += alike if 0 < len(alike) <= MOST_OF_A_NAME else [word] * ("/" in word)
        return found

    def _telling(self, entries: list[Item], workspace: Workspace | None) -> list[Item]:
        self._told.update(each.number for each in entries if each.origin)
        if not workspace:
            return entries
        origins = [each.origin.model_dump() for each in entries if each.origin]
        old = drifted(workspace.worktree.repository.root, origins, workspace.notes["base"])
        return [
            x.model_copy(update={"about": f"{x.about}. Its files have {DRIFTED}"})
            if x.number in old
            else x
            for x in entries
        ]
