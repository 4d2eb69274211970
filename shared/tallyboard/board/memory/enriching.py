"""What is worked out from an entry's text when it is written."""

import hashlib
import re
from typing import Literal

Type = Literal[
    "bugfix", "discovery", "decision", "pattern", "warning", "question", "shipped", "struggle"
]

MAX_SUMMARY = 150
SHORTEST_SUMMARY = 40

_MARKUP = re.compile(
    r"^\s*(?:#+|[-*]|\d+\.|>(?!\s*\d))\s+|^\s*```.*|(?<!\S)\*\*(\w[^*\n]*)(?<!/)\*\*(?![\w/])", re.M
)
SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<=\S)[.!?](?=\s|$)|[。！？]")  # noqa: RUF001

# The first that matches the opening of the text wins.
_SIGNS: dict[Type, str] = {
    "question": r"\A[^.!]*\?(\s|$)|\A(does anyone|has anyone|question:)",
    "warning": r"\b(warning|careful|beware|gotcha|watch out|heads[ -]up|danger\w*)\b"
    r"|(\A|[.:;] )(never|do not|don't|avoid)\b",
    "struggle": r"\b(stuck|struggling|no luck|no idea|still fail\w*)\b"
    r"|\bcan(no|')t (figure|work out)\b",
    "bugfix": r"\b(fix|fixed|fixes|root cause|resolved|patched|the bug was)\b",
    "decision": r"\b(decided|decision|chose|agreed|going with|settled on|we will use)\b",
    "shipped": r"\b(shipped|released|deployed|merged|launched|is (now )?live)\b",
    "pattern": r"\b(pattern|convention|always|best practice|rule of thumb|prefer|idiom)\b",
}


def summarise(text: str) -> str:
    """Its opening sentences, cut only between words, so that an identifier stays whole."""
    plain = " ".join(_MARKUP.sub(lambda match: match[1] or "", text[:2000]).split())
    plain = plain or " ".join(text.split())
    for end in SENTENCE_END.finditer(plain[: MAX_SUMMARY + 1]):
        if SHORTEST_SUMMARY <= end.end() <= MAX_SUMMARY:
            return plain[: end.end()]
    if len(plain) <= MAX_SUMMARY:
        return plain
    whole_words = plain[:MAX_SUMMARY].rpartition(" ")[0]
    return (whole_words or plain[: MAX_SUMMARY - 1]) + "…"


def classify(text: str) -> Type:
    opening = text[:400].strip().lower()
    return next((kind for kind, sign in _SIGNS.items() if re.search(sign, opening)), "discovery")


def fingerprint(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:32]
