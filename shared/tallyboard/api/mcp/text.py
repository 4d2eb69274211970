"""Setting other agents' text apart. It is in quotes or after `>`, and cannot get out of either."""

import json
from collections.abc import Iterable

from tallyboard.board.briefing.budget import Briefing
from tallyboard.core.kernel.tokens import clip
from tallyboard.core.terminal import inert, one_line

LONG_TEXT_TOKENS = 4000


def quoted(text: str, tokens: int = 200) -> str:
    return clip(json.dumps(one_line(text), ensure_ascii=False)[:-1], tokens).rstrip("\\") + '"'


def block(label: str, text: str | None, tokens: int = LONG_TEXT_TOKENS) -> str:
    """`text` under a label, or nothing if there is none."""
    if not text:
        return ""
    kept = clip(text, tokens)
    quoted_lines = (f"> {line}" for line in inert(kept).split("\n"))
    return lines(f"{label}:", *quoted_lines, f"(Cut: {len(text):,} characters.)" * (kept != text))


def lines(*each: str) -> str:
    return "\n".join(filter(None, each))


def listing(items: Iterable[str], if_empty: str) -> str:
    return lines(*items) or if_empty


def briefing(found: Briefing) -> str:
    return found.text.replace("\n- ", "\n> ")


def mark(untrusted: bool) -> str:
    return " (UNTRUSTED: from a stranger)" * untrusted
