"""The keys that are saved in the home folder, one for each board."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class SavedKey:
    def __init__(self, home: Path, board: str) -> None:
        """`board` is a URL, or the id of a board that is used in-process."""
        self.path = home / "keys" / f"{digest(board)}.key"

    def read(self) -> str | None:
        try:
            return self.path.read_text(encoding="utf-8-sig").strip() or None
        except FileNotFoundError:
            return None

    def write(self, key: str) -> None:
        write_private(self.path, key + "\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out between finding no key and saving one."""
        make_private_folder(self.path.parent)
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def saved_operator_key(home: Path, url: str) -> SavedKey:
    """Where `tally deploy` leaves the operator's key of the board at `url`."""
    return SavedKey(home, f"operator of {url}")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]


def make_private_folder(folder: Path) -> None:
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)


def write_private(path: Path, text: str) -> None:
    """Replace a file in a folder of the home whole, readable by its owner alone."""
    make_private_folder(path.parent)
    draft = path.with_name(f".{os.urandom(8).hex()}")
    draft.touch(0o600)
    with draft.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
