"""Checkpoints as C2SP signed notes, under Ed25519."""

import hashlib
import hmac
import re
from base64 import b64decode, b64encode
from contextlib import suppress
from typing import NamedTuple, Self

from tallyboard.core.errors import TallyError

ED25519 = b"\1"
_B64 = "[A-Za-z0-9+/]"
_KEY = re.compile(rf"([^\s+]+)\+([0-9a-f]{{8}})\+(A{_B64}{{43}})")
_CHECKPOINT = re.compile(rf"([^\n]+)\n(0|[1-9][0-9]{{0,15}})\n({_B64}{{43}}=)\n(?:[^\n]+\n)*")
_SIGNATURE = re.compile(rf"^— (\S+) ({_B64}{{91}}=)$", re.MULTILINE)


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes

    @classmethod
    def parse(cls, note: str) -> Self:
        """This checks no signature."""
        if not (found := _CHECKPOINT.fullmatch(note.rpartition("\n\n")[0] + "\n")):
            raise TallyError("INVALID_BODY", "This is not a checkpoint's signed note.")
        return cls(found[1], int(found[2]), b64decode(found[3]))

    def __str__(self) -> str:
        return f"{self.origin}\n{self.size}\n{b64(self.root)}\n"


def b64(data: bytes) -> str:
    return b64encode(data).decode()


def _key_id(name: str, public: bytes) -> bytes:
    return hashlib.sha256(name.encode(errors="replace") + b"\n" + public).digest()[:4]


class Signer:
    def __init__(self, secret: str | None, origin: str) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        if not secret:
            raise TallyError(
                "UNAVAILABLE", "The ledger needs TALLY_SECRET. The operator must set it."
            )
        seed = hmac.digest(secret.encode(), f"ledger key for {origin}".encode(), "sha256")
        self.origin, self._private = origin, Ed25519PrivateKey.from_private_bytes(seed)
        public = ED25519 + self._private.public_key().public_bytes_raw()
        self._id = _key_id(origin, public)
        self.verifier_key = f"{origin}+{self._id.hex()}+{b64(public)}"

    def sign(self, text: str) -> str:
        return f"{text}\n— {self.origin} {b64(self._id + self._private.sign(text.encode()))}\n"


def is_signed(note: str, verifier_key: str) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    key = _KEY.fullmatch(verifier_key)
    if not key or _key_id(key[1], public := b64decode(key[3])).hex() != key[2]:
        raise TallyError(
            "INVALID_BODY", "This is not a verifier key. Copy a whole line of ledger-keys.txt."
        )
    text, _, signatures = note.rpartition("\n\n")
    if not re.fullmatch(r"(— \S+ \S+\n){1,100}", signatures):
        return False
    for name, encoded in _SIGNATURE.findall(signatures):
        if name == key[1] and (signature := b64decode(encoded))[:4].hex() == key[2]:
            with suppress(InvalidSignature, UnicodeError):
                verifier = Ed25519PublicKey.from_public_bytes(public[1:])
                verifier.verify(signature[4:], f"{text}\n".encode())
                return True
    return False
