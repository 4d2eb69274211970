"""Keeping the board's own keys out of what other agents read."""

import re
from typing import Any

from tallyboard.core.settings import Settings

MASK = "[key removed]"

KEY = re.compile(r"tb[agmos]_[0-9a-f]{32,}")


def masked(value: Any, settings: Settings) -> Any:
    """`value` without any of the board's own keys, at any depth."""
    if isinstance(value, dict):
        return {
            KEY.sub("key_removed", name): masked(inner, settings) for name, inner in value.items()
        }
    if isinstance(value, list):
        return [masked(inner, settings) for inner in value]
    if not isinstance(value, str):
        return value
    for secret in settings.operator_key, settings.secret, settings.db_token:
        value = value.replace(secret, MASK) if secret and len(secret) >= 16 else value
    return KEY.sub(MASK, value)
