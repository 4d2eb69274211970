"""Which sandbox a repository's tally.toml and the user's flag ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from tallyboard.core.settings import Settings
from tallyboard.core.store.locations import is_remote
from tallyboard.fleet.config import Config
from tallyboard.fleet.sandbox.sandbox import Sandbox
from tallyboard.fleet.workspace.repository import Repository


@dataclass(frozen=True)
class Sandboxes:
    """It is asked for each workspace, so that one which is turned on holds from then on."""

    flag: bool | None = None
    boards_files: tuple[Path, ...] = ()
    _working: set[Sandbox] = field(default_factory=set)

    @classmethod
    def of(cls, settings: Settings, flag: bool | None = None) -> Self:
        database = [f"{settings.db}{suffix}" for suffix in ("", "-wal", "-shm")]
        files = [] if is_remote(settings.db) else [Path(x).expanduser() for x in database]
        return cls(flag, (settings.home, *files))

    def choose(
        self, repository: Repository, config: Config | None, environment: Mapping[str, str]
    ) -> Sandbox | None:
        """Raises if the one that is asked for does not work."""
        work = (config or Config()).work
        if not (work.sandbox if self.flag is None else self.flag):
            return None
        sandbox = Sandbox(
            work.sandbox if isinstance(work.sandbox, str) else None,
            repository.root,
            (*self.boards_files, repository.root, repository.common_dir),
            tuple(work.sandbox_env),
            tuple(Path(each).expanduser() for each in work.sandbox_read),
            tuple(Path(each).expanduser() for each in work.sandbox_write),
        )
        if sandbox not in self._working:
            sandbox.try_out(environment)
            self._working.add(sandbox)
        return sandbox
