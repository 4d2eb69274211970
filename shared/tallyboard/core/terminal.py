"""Showing other people's text in a terminal, which would obey its control characters."""

import re

# Control characters but tab and newline, direction overrides, and what cannot be encoded.
ACTIVE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """`text` with each active character spelled out, as `\\x1b`."""
    return ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(inert(text).split())
