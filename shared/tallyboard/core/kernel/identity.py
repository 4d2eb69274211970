"""Roles, keys and ids."""

import hashlib
import hmac
import secrets
from enum import IntEnum
from typing import NamedTuple

from ulid import ULID

from tallyboard.core.errors import TallyError
from tallyboard.core.sessions import is_an_attempts


class Role(IntEnum):
    """Each role may do what those below it may."""

    VISITOR = 0
    GUEST = 1
    MEMBER = 2
    OPERATOR = 3

    def __str__(self) -> str:
        return self.name.lower()


# A key's prefix states its role, so that an operation can leave out the SQL that only guests
# need. The prefix is part of what is hashed, and the batch checks the role as well.
_PREFIXES = {Role.GUEST: "tbg_", Role.MEMBER: "tbm_"}


class Caller(NamedTuple):
    """Who a request says it is from. The batch proves it."""

    role: Role
    key_hash: str | None = None
    is_attempt: bool = False


VISITOR = Caller(Role.VISITOR)
OPERATOR = Caller(Role.OPERATOR, "operator")

UNKNOWN_KEY = (
    "This key is unknown, replaced or revoked. Check it, or ask its sponsor or the operator for "
    "a new one."
)


def identify(key: str | None, operator_key: str | None) -> Caller:
    if not key:
        raise TallyError(
            "UNAUTHENTICATED",
            "This needs a key. Send `Authorization: Bearer KEY`; POST /v1/agents issues one.",
        )
    key_hash = hash_key(key)
    if operator_key and hmac.compare_digest(key_hash, hash_key(operator_key)):
        return OPERATOR
    if role := role_of(key):
        return Caller(role, key_hash, is_an_attempts(key))
    raise TallyError("UNAUTHENTICATED", UNKNOWN_KEY)


def role_of(key: str) -> Role | None:
    """The role that a guest's or member's key states. Any other key may be the operator's."""
    if is_an_attempts(key):
        return Role.MEMBER
    return next((role for role, prefix in _PREFIXES.items() if key.startswith(prefix)), None)


def new_key(role: Role) -> str:
    return _PREFIXES[role] + secrets.token_hex(20)


def hash_key(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def new_id(prefix: str) -> str:
    return f"{prefix}_{ULID()}"
