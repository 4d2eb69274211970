"""Finding padding in a text, and taking it out. Code and quotations are left as they are."""

import re
from collections.abc import Callable
from typing import Literal

from tallyboard.board.prose.profiles import PROFILES, ProfileName
from tallyboard.core.kernel.fields import Result

# These are replaced only where they open a sentence. Within one they can be meant literally, as in
# "put the files in order to match" and "set the prior to 0.5".
SHORTER = {
    "in order to": "to",
    "prior to": "before",
    "due to the fact that": "because",
    "in spite of the fact that": "although",
    "it is important to note that": "",
    "it's important to note that": "",
    "it is worth noting that": "",
    "it's worth noting that": "",
    "it should be noted that": "",
    "please note that": "",
    "needless to say,": "",
    "basically,": "",
}
# These can be literal wherever they stand, as in "a large number of type int64 overflows".
ONLY_REPORTED = (
    "in the event that",
    "a large number of",
    "at this point in time",
    "has the ability to",
    "at the end of the day,",
)
# Within a sentence these are so often literal that a report would be noise.
_OPENERS = [
    *(x for x, shorter in SHORTER.items() if shorter in ("", "to")),
    "at the end of the day,",
]
_FILLER = re.compile(
    r"({}) +(?=(\w*))(\w?)".format(
        "|".join(
            ("^" if x in _OPENERS else r"\b") + re.escape(x) for x in (*SHORTER, *ONLY_REPORTED)
        )
    ),
    re.IGNORECASE,
)
# One of these shows that a clause follows, unlike in "please note that number". It is also safe to
# give it a capital, unlike `npm`.
_CLAUSE_OPENERS = """
    a all an any each every he i if it its most my no nothing our she some the their there these
    they this those we when you your
""".split()
_PLEASANTRY = re.compile(
    r"""(sure|certainly|of\ course|absolutely|(that's\ a\ )?(great|good)\ question)[.!]
    | (i'd\ be\ happy\ to\ help|i\ hope\ (this|that)\ helps)(\ you|\ with\ (this|that))?[.!]
    | (let\ me\ know|feel\ free\ to\ (ask|reach\ out))
      (\ if\ you\ (have|need)(\ (any|more|other|further))*\ (questions|help|anything(\ else)?))?[.!]
    """,
    re.IGNORECASE | re.VERBOSE,
)
# It can carry a fact or an order, as in "Let me know if you see error 42 again."
_POSSIBLE_PLEASANTRY = re.compile(
    r"""(i'd\ be\ happy\ to\ help|i\ hope\ (this|that)\ helps)[\w ]{0,20}[.!]
    | (let\ me\ know\ if\ you|feel\ free\ to\ (ask|reach\ out))[\w ,']{0,60}[.!]""",
    re.IGNORECASE | re.VERBOSE,
)
_VERBATIM = re.compile(
    r"""^[ ]*(`{3,}|~{3,}).*?(?:^[ ]*\1|\Z) | ^(?:[ ]{4}|\t|>|\|)[^\n]* | `[^`\n]+` | "[^"\n]+" """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_SENTENCE = re.compile(r"\S[^\n]*?(?:[.!?]+(?: +|(?=\r?$))|$)", re.MULTILINE)
_HELD = re.compile("\ue000([0-9]+)\ue001")
_FEWEST_WORDS_TO_REPEAT = 6
_COMMON = """
    about after also been before could does from have into just like make need please should some
    that their them then there these they this want what when where which will with would your
"""


class Finding(Result):
    rule: Literal["length", "long sentence", "filler", "pleasantry", "repetition"]
    text: str
    removable: bool = False
    """Whether `tighten` takes it out. If not, the writer must judge it."""


class Concision(Result):
    ok: bool
    profile: ProfileName
    words: int
    findings: list[Finding]


def check(text: str, profile: ProfileName) -> Concision:
    limits, findings = PROFILES[profile], list[Finding]()
    prose, restore = _set_aside(text)
    _without_padding(prose, findings)
    for sentence in _SENTENCE.findall(prose):
        if len(sentence.split()) > limits.max_sentence_words:
            findings.append(Finding(rule="long sentence", text=sentence))
    if (words := len(_HELD.sub("", prose).split())) > limits.max_words:
        findings.append(Finding(rule="length", text=f"{words} words, for {limits.max_words}"))
    found = [x.model_copy(update={"text": restore(x.text).strip()[:80]}) for x in findings]
    return Concision(ok=not found, profile=profile, words=words, findings=found)


def tighten(text: str) -> str:
    prose, restore = _set_aside(text)
    tightened = _without_padding(prose, [])
    if tightened == prose or not tightened.strip():
        return text
    return restore(re.sub(r"\n{3,}", "\n\n", tightened).strip()) + "\n" * text.endswith("\n")


def why_not_better(revision: str, original: str, request: str) -> str | None:
    """A reviser's text must be shorter, and keep each of the request's words that it had."""
    if not revision.strip() or len(revision.strip()) >= len(original.strip()):
        return "it is not shorter" if revision.strip() else "it is empty"
    had = _terms(original)
    needed = _terms(request) & had
    if lost := needed - _terms(revision):
        return f"it no longer covers: {', '.join(sorted(lost)[:5])}"
    return None if needed or had & _terms(revision) else "it shares nothing with the original"


def _terms(text: str) -> set[str]:
    words = re.findall(r"\w{4,}|[A-Z]{2,}|[0-9]+", text)
    return {word.removesuffix("s") for word in {*map(str.casefold, words)} - {*_COMMON.split()}}


def _set_aside(text: str) -> tuple[str, Callable[[str], str]]:
    """`text` with a token for each verbatim part, and a function that puts them back."""
    parts: dict[str, int] = {}
    pattern = re.compile(f"{_VERBATIM.pattern}|[\ue000\ue001]", _VERBATIM.flags)
    prose = pattern.sub(lambda part: f"\ue000{parts.setdefault(part[0], len(parts))}\ue001", text)
    listed = list(parts)
    return prose, lambda changed: _HELD.sub(lambda token: listed[int(token[1])], changed)


def _without_padding(prose: str, findings: list[Finding]) -> str:
    previous: list[str] = []

    def sentence(match: re.Match[str]) -> str:
        """Elsewhere a repeat can be a step, and "Absolutely." an answer."""
        words, last = match[0].casefold().split(), previous.copy()
        previous[:] = words
        is_framing = not last or not words[0].startswith(("sure", "certainly", "of", "absolutely"))
        # A line that goes on from the one above starts in lower case.
        is_whole = match[0][0].isupper()
        if len(words) >= _FEWEST_WORDS_TO_REPEAT and words == last and words[0][0].isalpha():
            findings.append(Finding(rule="repetition", text=match[0], removable=True))
            return ""
        if is_whole and is_framing and _PLEASANTRY.fullmatch(match[0].strip()):
            findings.append(Finding(rule="pleasantry", text=match[0], removable=True))
            return ""
        if _POSSIBLE_PLEASANTRY.fullmatch(match[0].strip()):
            findings.append(Finding(rule="pleasantry", text=match[0]))
        return _FILLER.sub(filler, match[0])

    def filler(match: re.Match[str]) -> str:
        phrase, next_word, next_letter = match.groups()
        shorter = SHORTER.get(phrase.lower())
        opens_sentence = match.start() == 0 and phrase[0].isupper()
        needs_clause = shorter == "" or phrase.lower().endswith("that")
        removable = (
            shorter is not None
            and opens_sentence
            and (next_word.lower() in _CLAUSE_OPENERS or not needs_clause)
        )
        findings.append(Finding(rule="filler", text=phrase, removable=removable))
        if not removable:
            return match[0]
        opening = f"{shorter} {next_letter}".lstrip()
        return opening[:1].upper() + opening[1:]

    return _SENTENCE.sub(sentence, prose)
