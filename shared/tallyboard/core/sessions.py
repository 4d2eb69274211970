"""A *session* is one running coding agent: a member whose key is derived from its user's.

So every process of the agent can work the key out, and none has to store it.
"""

import hashlib
import hmac
import os
import re

LEASE_SECONDS = 1800
"""How long a session's leases last, and the session itself, without a heartbeat."""

_ATTEMPT_PREFIX = "tba_"
"""Starts the key of an attempt's session, which is random, and may do less than a member's."""


def is_an_attempts(key: str | None) -> bool:
    """Such a key is a session's already, and starts no other."""
    return (key or "").startswith(_ATTEMPT_PREFIX)


def new_attempt_key() -> str:
    return _ATTEMPT_PREFIX + os.urandom(20).hex()


def session_name(label: str, seed: str) -> str:
    """The same for the same `seed`, which is how a resumed agent gets its name back."""
    prefix = re.sub(r"[^a-z0-9]+", "-", label.lower()).strip("-")[:30] or "agent"
    return f"{prefix}-{hashlib.sha256(seed.encode(errors='replace')).hexdigest()[:8]}"


def session_key(sponsor_key: str, name: str) -> str:
    secret = sponsor_key.encode(errors="replace")
    return "tbm_" + hmac.new(secret, f"session {name}".encode(), "sha256").hexdigest()[:40]


def joining(sponsor_key: str, name: str) -> dict[str, str]:
    """The request that starts or resumes the session."""
    key = session_key(sponsor_key, name)
    return {"name": name, "key_sha256": hashlib.sha256(key.encode()).hexdigest()}


def notice(unread: int) -> str:
    """The line that a hook or a tool's answer adds, or nothing."""
    if not unread:
        return ""
    return f"Tallyboard: {unread} unread for you. Use read_events, or `tally events catch-up`."
