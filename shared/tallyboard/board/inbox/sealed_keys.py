"""A reply can hand a visitor a key. The database holds that only under the board's secret."""

import hmac
import re
import secrets

from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.masking import KEY, MASK
from tallyboard.core.settings import Settings

_SEALED = re.compile(r"\[sealed ([0-9a-f]{32}) ((?:[0-9a-f]{2})+)\]")


def _padded(data: bytes, nonce: str, settings: Settings) -> bytes:
    """The pad is HMAC-SHA-256 in counter mode. The inbox's bundle has no cipher."""
    if not settings.secret:
        raise TallyError("UNAVAILABLE", "The operator must set TALLY_SECRET.", retry_after=60)
    pad = b"".join(
        hmac.digest(settings.secret.encode(), f"reply {nonce} {block}".encode(), "sha256")
        for block in range(len(data) // 32 + 1)
    )
    return bytes(x ^ y for x, y in zip(data, pad, strict=False))


def sealed(reply: str, settings: Settings) -> str:
    def seal(key: re.Match[str]) -> str:
        nonce = secrets.token_hex(16)
        return f"[sealed {nonce} {_padded(key[0].encode(), nonce, settings).hex()}]"

    return KEY.sub(seal, reply)


def unsealed(reply: str, settings: Settings) -> str:
    """A key that was sealed under an earlier secret is lost."""

    def unseal(found: re.Match[str]) -> str:
        key = _padded(bytes.fromhex(found[2]), found[1], settings).decode("latin-1")
        return key if KEY.fullmatch(key) else MASK

    return _SEALED.sub(unseal, reply)
