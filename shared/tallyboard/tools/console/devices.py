"""The browsers that may use the console, and the codes that pair one: files in the home."""

import hashlib
import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tallyboard.client.binding import connection_of
from tallyboard.client.client import Client
from tallyboard.client.keyring import digest, write_private
from tallyboard.core.errors import TallyError, nearest
from tallyboard.core.kernel.fields import Result
from tallyboard.core.terminal import one_line

CODE_SECONDS = 600
MAX_NAME = 60


class Device(Result):
    id: str
    name: str
    paired_at: int
    seen_at: int = 0


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Devices:
    """Only hashes are kept, so reading the folder lets nobody in."""

    folder: Path

    @classmethod
    def of(cls, client: Client) -> Self:
        """One that is paired with a member's console does not get into the operator's."""
        settings, me = connection_of(client).settings, client.get_me()
        return cls(settings.home / "console" / digest(f"{settings.url or settings.db} {me.id}"))

    @property
    def address(self) -> str | None:
        """Where the console was last served, for the links that other commands make."""
        with suppress(FileNotFoundError):
            return (self.folder / "address").read_text()
        return None

    def note_address(self, url: str) -> None:
        write_private(self.folder / "address", url)

    def new_code(self) -> str:
        for old in self.folder.glob("code-*"):
            if not self._is_fresh(old):
                old.unlink(missing_ok=True)
        write_private(self.folder / f"code-{_hash(code := secrets.token_urlsafe(16))}", "")
        return code

    def has_code(self, code: str) -> bool:
        return self._is_fresh(self.folder / f"code-{_hash(code)}")

    def use_code(self, code: str) -> bool:
        """Of two that race, one removes the file."""
        with suppress(FileNotFoundError):
            is_fresh = self.has_code(code)
            (self.folder / f"code-{_hash(code)}").unlink()
            return is_fresh
        return False

    def _is_fresh(self, code: Path) -> bool:
        with suppress(FileNotFoundError):
            return code.stat().st_mtime > time.time() - CODE_SECONDS
        return False

    def add(self, name: str) -> str:
        """Returns the secret for its cookie."""
        hashed = _hash(secret := secrets.token_urlsafe(32))
        name = one_line(name)[:MAX_NAME] or "A browser"
        device = Device(id=hashed[:8], name=name, paired_at=int(time.time()))
        write_private(self.folder / f"device-{hashed}", device.model_dump_json())
        return secret

    def find(self, secret: str) -> Device | None:
        """It also notes that the device was seen."""
        with suppress(FileNotFoundError):
            device = self._read(path := self.folder / f"device-{_hash(secret)}")
            if device.seen_at < time.time() - 60:
                os.utime(path)
            return device
        return None

    def all(self) -> list[Device]:
        return sorted(map(self._read, self.folder.glob("device-*")), key=lambda x: -x.paired_at)

    def revoke(self, which: str) -> list[Device]:
        """`which` is an id, or a name that any number have."""
        known = self.all()
        if not (found := [each for each in known if which in (each.id, each.name)]):
            hint = nearest(which, [name for each in known for name in (each.id, each.name)])
            raise TallyError("NOT_FOUND", f"There is no device {which!a:.80}.{hint}")
        for path in [path for each in found for path in self.folder.glob(f"device-{each.id}*")]:
            path.unlink(missing_ok=True)
        return found

    def _read(self, path: Path) -> Device:
        device = Device.model_validate_json(path.read_bytes())
        return device.model_copy(update={"seen_at": int(path.stat().st_mtime)})
