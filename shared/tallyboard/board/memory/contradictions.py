"""Telling whether two texts contradict each other: one statement with another value, or negated.

It compares wording, not meaning, and would rather miss a conflict than raise a false one. Vectors
cannot help: "safe" and "not safe" are nearly the same to them.
"""

import re
from difflib import SequenceMatcher
from itertools import product
from typing import Literal, NamedTuple

from tallyboard.board.memory.enriching import SENTENCE_END
from tallyboard.board.memory.lesson_text import without_reports

MAX_SENTENCES = 12
MAX_WORDS = 40

NEGATIONS = frozenset(["not", "no", "never", "without"])
FILLER = frozenset(
    """a an the do does did now currently still longer anymore any more actually really our we
    it its that this by default please always must should""".split()
)
# After one of these, a statement has named its subject and what follows is its value.
LINKING = frozenset(
    """be use run listen live point default expire take return set store = :""".split()
)
# A report of something that happened stays true beside another.
REPORTING = re.compile(r"(\w+ed|wrote|ran|made|found|saw|took|built|sent|todo|see)")
OPPOSITES = {
    **dict.fromkeys(("disable", "disabled"), "enabled"),
    "off": "on",
    "false": "true",
    "optional": "required",
    "forbidden": "allowed",
    "down": "up",
    **{x: x[2:] for x in ("unsafe", "unsupported", "unstable", "unavailable", "insecure")},
}
_SAME = dict.fromkeys(("is", "are", "am"), "be") | {"has": "have", "enable": "enabled"}
_CONTRACTED = "can could would was were had need might ought dare wo sha ai".split()
_VARYING = {*_SAME, *_SAME.values(), *OPPOSITES.values(), *_CONTRACTED}
_TOKEN = re.compile(r"[\w/~@$-](?:[\w/.:~@$-]*[\w/%+#])?|[=:]")
_VALUE = re.compile(r".*[\d/_.].*")


class Statement(NamedTuple):
    words: tuple[str, ...]
    negated: bool
    verb: int
    """Where its subject seems to end."""
    spelled: tuple[str, ...]
    """Each word as it is written, or empty if another text can have it in another form."""


def contradiction(one: str, other: str) -> Literal["value", "negation"] | None:
    for (m, a), (n, b) in product(enumerate(_statements(one)), enumerate(_statements(other))):
        if m and n:  # Later sentences are about their own openings: "The fix is in a.py."
            continue
        if a.words == b.words and a.negated != b.negated:
            return "negation"
        if not (a.negated or b.negated) and _differ_in_value(a.words, b.words, a.verb):
            return "value"
    return None


def could_contradict(text: str) -> str:
    """An FTS5 query that finds each text which contradicts this one, and few others.

    Such a text shares a statement's subject, and all the rest but for two neighbouring words.
    """

    def all_of(words: tuple[str, ...]) -> str:
        return " ".join(f'"{word}"' for word in words if word)

    choices = []
    for each in _statements(text):
        subject, rest = each.spelled[: each.verb + 1], each.spelled[each.verb + 1 :]
        middle = len(rest) // 2
        choices += [all_of(subject + half) for half in (rest[:middle], rest[middle + 1 :])]
    return " OR ".join(f"({each})" for each in dict.fromkeys(choices) if each)


def _statements(text: str) -> list[Statement]:
    found, text = [], without_reports(text)
    sentences = re.split(r"[\n;]", SENTENCE_END.sub(lambda end: end[0].strip(".!") + "\n", text))
    for sentence in sentences[:MAX_SENTENCES]:
        plain = re.sub(r"n['’]t\b|(?<=can)not", " not", sentence.lower())  # noqa: RUF001
        tokens = _TOKEN.findall(re.sub(r"\bca not\b", "can not", plain))
        flips = sum(token in NEGATIONS or token in OPPOSITES for token in tokens)
        kept = [OPPOSITES.get(x, x) for x in tokens if x not in NEGATIONS and x not in FILLER]
        if 2 <= len(kept) <= MAX_WORDS and "?" not in sentence:
            words = tuple(map(_stem, kept))
            verbs = (n for n in range(1, len(kept)) if words[n] in LINKING or words[n] != kept[n])
            spelled = tuple(x * (x not in _VARYING and any(map(str.isalnum, x))) for x in kept)
            found.append(Statement(words, flips % 2 == 1, next(verbs, len(kept)), spelled))
    return found


def _stem(word: str) -> str:
    if word in _SAME or not word.isalpha():
        return _SAME.get(word, word)
    return re.sub(r"(?<=[a-z]{2}[^s])s$", "", re.sub(r"(?<=[a-z]{2})ies$", "y", word))


def _differ_in_value(a: tuple[str, ...], b: tuple[str, ...], verb: int) -> bool:
    changes = [
        each for each in SequenceMatcher(None, a, b, False).get_opcodes() if each[0] != "equal"
    ]
    if len(changes) != 1 or changes[0][0] != "replace" or REPORTING.fullmatch(a[0]):
        return False
    _, start, end, _, other_end = changes[0]
    if max(end, other_end) - start > 2 or start <= verb:
        return False
    is_value = all(
        any(map(_VALUE.fullmatch, words)) for words in (a[start:end], b[start:other_end])
    )
    # A plain word is a value only where a statement ends with it, as in "the queue is Redis".
    is_last = end == len(a) and end == other_end == start + 1 and a[start - 1] in LINKING
    return is_value or (is_last and not any(re.search("(ed|ing|y|ble)$", x[-1]) for x in (a, b)))
