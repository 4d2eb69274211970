"""Words for the keyword index and for queries of it, beyond what its tokenizer finds."""

import re

from tallyboard.board.forum.query import MAX_WORDS, STOP_WORDS, UNSPACED

_WORD = re.compile(r"[^\W_]+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_RUN = re.compile(UNSPACED.pattern + "+")
_SYMBOLIC = re.compile(r"\w[+#%]+(?!\w)|[\u2600-\u27bf\U0001f300-\U0001faff]")


def extra_words(text: str) -> list[str]:
    """The parts of camelCase names, pairs of unspaced characters, and stand-ins for `C++`."""
    found = []
    for word in _WORD.findall(text):
        spaced = _RUN.sub(" ", word)
        if len(parts := _PART.findall(spaced)) > 1:
            found += parts
        found += spaced.split() if spaced != word else []
    for run in _RUN.findall(text):
        found += [run[at : at + 2] for at in range(len(run))]
    return found + [f"x{each.lower().encode().hex()}" for each in _SYMBOLIC.findall(text)]


def any_of(query: str) -> str:
    """An FTS5 query for entries with any of the words. Nothing typed is ever its syntax."""
    words = [word.lower() for word in (*_WORD.findall(query), *extra_words(query))]
    telling = [word for word in words if word not in STOP_WORDS] or words
    # A name or a path also counts as a phrase, so that the exact one comes first.
    names = [" ".join(parts) for each in query.split() if len(parts := _WORD.findall(each)) > 1]
    terms = [*list(dict.fromkeys(telling))[:MAX_WORDS], *names[:5]]
    return " OR ".join(f'"{term}"{"*" * bool(_RUN.fullmatch(term))}' for term in terms)
