"""Estimating a text's tokens with no tokenizer. It errs high, since it is used for budgets."""

import re
from bisect import bisect_right
from math import ceil

# Each kind of run, and how many of its characters a token is taken to hold.
_RUNS = {
    r" ?[A-Z]?(?=[a-z]{0,3}[aeiouy])[a-z]{2,12}(?![a-zA-Z0-9])": 4,  # Looks like a word.
    r" ?[A-Za-z]+": 1.4,
    r"[0-9]+": 3,
    r"[!-/:-@\[-`{-~]+": 1.5,
    r" +": 4,
}
_RUN = re.compile("|".join(f"({pattern})" for pattern in _RUNS) + "|(.)", re.DOTALL)
_DENSITIES = list(_RUNS.values())


def estimate_tokens(text: str) -> int:
    total = 0.0
    for match in _RUN.finditer(text):
        kind = (match.lastindex or 0) - 1
        if kind < len(_DENSITIES):
            total += ceil(len(match[0].lstrip() or match[0]) / _DENSITIES[kind])
        else:  # No token is less than a byte, and two-byte scripts are better served.
            size = len(match[0].encode(errors="replace"))
            total += 1.2 if size == 2 else size
    return ceil(total)


def clip(text: str, tokens: int) -> str:
    """`text`, or as much of its start as fits in `tokens` with an ellipsis."""
    if estimate_tokens(text[: tokens * 13 + 1]) <= tokens:  # No token is taken to be longer.
        return text
    ends = range(1, min(len(text), tokens * 13))
    return text[: bisect_right(ends, tokens - 1, key=lambda n: estimate_tokens(text[:n]))] + "…"
