"""An attempt's temporary folder. It is locked while in use, which a dead worker's is not."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

PREFIX = "tally-attempt-"


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with (
        TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as name,
        _locked(folder := Path(name).resolve(), fcntl.LOCK_EX),
    ):
        (folder / ".begun").touch()  # An empty one may be about to be locked.
        yield folder


def remove_abandoned_scratch() -> None:
    for folder in Path(gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            if folder.stat().st_uid == os.getuid() and (folder / ".begun").exists():
                shutil.rmtree(folder)
