"""Migrating a database. A file is backed up first."""

import fcntl
import logging
import shutil
from pathlib import Path

from tallyboard.core.errors import TallyError
from tallyboard.core.store import schema
from tallyboard.core.store.locations import is_remote
from tallyboard.core.store.store import Store

log = logging.getLogger(__name__)


def upgrade(store: Store, location: str) -> list[schema.Migration]:
    version, oldest_code = schema.state(store)
    if version >= schema.code_version() >= oldest_code:
        return []
    if not 0 < version < schema.code_version() or is_remote(location):
        return schema.migrate(store)
    path = Path(location).expanduser()
    try:
        with path.with_name(f"{path.name}-upgrade").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)  # Or a second would back up a half-migrated file.
            if (version := schema.state(store)[0]) < schema.code_version():
                _back_up(path, path.with_name(f"{path.name}.schema-{version}.gz"))
            return schema.migrate(store)
    except OSError as problem:
        message = f"The board needs an upgrade, and cannot be backed up first: {problem}"
        raise TallyError("UNAVAILABLE", message) from None


def _back_up(path: Path, backup: Path) -> None:
    from tallyboard.core.backup.exporting import export

    drafts = path.with_name(f"{path.name}-upgrade-draft")
    shutil.rmtree(drafts, ignore_errors=True)  # A process that was killed leaves one.
    drafts.mkdir()
    export(str(path), None, drafts / backup.name)
    (drafts / backup.name).replace(backup)
    drafts.rmdir()
    log.warning("The board is being upgraded. Its backup is %s", backup)
