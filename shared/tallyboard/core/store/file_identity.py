"""Noticing that a database's file has been deleted or replaced while it was open.

SQLite finds its log by name. So a new file would be read through the old file's log, and corrupted.
"""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

SET_ASIDE = (
    "%s is another file than the one that its log was written for, so that log is not used. "
    "It is kept as %s, and holds the last writes to the earlier file."
)


def identity(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


@contextmanager
def with_its_own_log(path: Path) -> Iterator[None]:
    """Around opening it. A log that is known to be another file's is set aside first.

    `-id` has the inodes of the file and its log. In a copy of the whole folder both differ.
    """
    log = beside(path, "-wal")
    with ExitStack() as stack:
        try:
            note = stack.enter_context(beside(path, "-id").open("a+b", buffering=0))
        except OSError:  # Where nothing can be written, nothing can be corrupted.
            yield
            return
        fcntl.flock(note, fcntl.LOCK_EX)
        note.seek(0)
        file_was, _, log_was = (noted := note.read().decode()).partition(" ")
        if log.exists() and log_was == str(identity(log)) and file_was != str(identity(path)):
            logging.getLogger(__name__).warning(
                SET_ASIDE, path, log.replace(beside(path, "-wal.old"))
            )
            beside(path, "-shm").unlink(missing_ok=True)
        yield
        with suppress(OSError):
            if noted != (now := f"{identity(path)} {identity(log)}"):
                note.truncate(0)
                note.write(now.encode())
