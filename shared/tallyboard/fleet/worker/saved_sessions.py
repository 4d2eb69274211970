"""What this machine remembers of an agent's session on a task, so that it can be resumed."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from tallyboard.board.tasks.logs import KEPT_SECONDS
from tallyboard.client.keyring import write_private
from tallyboard.fleet.workspace.worktree import remove_folder


class Remembered(BaseModel):
    id: str
    cost: float = 0
    """The session's, as of when its agent last ended by itself. One that is killed saves none."""
    revision: int = 0
    """That of the task's text which it has been given."""


@dataclass(frozen=True)
class SavedSession:
    folder: Path

    @classmethod
    def of(cls, home: Path, name: str) -> "SavedSession":
        return cls(home.resolve() / "conversations" / name)

    @property
    def files(self) -> Path:
        """A sandboxed agent's own record of it."""
        return self.folder / "agent"

    def read(self) -> Remembered | None:
        with suppress(FileNotFoundError, ValidationError):
            return Remembered.model_validate_json((self.folder / "session.json").read_bytes())
        return None

    def write(self, session: Remembered) -> None:
        write_private(self.folder / "session.json", session.model_dump_json())

    def forget(self) -> None:
        (self.folder / "session.json").unlink(missing_ok=True)


def forget_old_sessions(home: Path) -> None:
    for folder in (home / "conversations").glob("*"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - KEPT_SECONDS:
                remove_folder(folder)
