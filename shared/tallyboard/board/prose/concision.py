"""Finding padding in a text, and taking it out. Code and quotations are left as they are."""

import re
from collections.abc import Callable
from typing import Literal

from tallyboard.board.prose.profiles import PROFILES, ProfileName
from tallyboard.core.kernel.fields import Result

SHORTER = {
    "in order to": "to",
    "due to the fact that": "because",
    "in spite of the fact that": "although",
    "at this point in time": "now",
    "in the event that": "if",
    "has the ability to": "can",
    "a large number of": "many",
    "prior to": "before",
    "it is important to note that": "",
    "it's important to note that": "",
    "it is worth noting that": "",
    "it's worth noting that": "",
    "it should be noted that": "",
    "please note that": "",
    "needless to say,": "",
    "at the end of the day,": "",
    "basically,": "",
}
# Within a sentence these can be meant literally, as in "put the files in order to match".
_OPENERS = [phrase for phrase, shorter in SHORTER.items() if shorter in ("", "to")]
_FILLER = re.compile(
    r"({}) +(\w?)".format(
        "|".join(("^" if x in _OPENERS else r"\b") + re.escape(x) for x in SHORTER)
    ),
    re.IGNORECASE,
)
_PLEASANTRY = re.compile(
    r"""(sure|certainly|of\ course|absolutely|(that's\ a\ )?(great|good)\ question)[.!]
    | (i'd\ be\ happy\ to\ help|i\ hope\ (this|that)\ helps)[\w ]{0,20}[.!]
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
    found = [Finding(rule=each.rule, text=restore(each.text).strip()[:80]) for each in findings]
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
        if len(words) >= _FEWEST_WORDS_TO_REPEAT and words == last and words[0][0].isalpha():
            findings.append(Finding(rule="repetition", text=match[0]))
        elif is_framing and _PLEASANTRY.fullmatch(match[0].strip()):
            findings.append(Finding(rule="pleasantry", text=match[0]))
        else:
            return _FILLER.sub(filler, match[0])
        return ""

    def filler(match: re.Match[str]) -> str:
        findings.append(Finding(rule="filler", text=match[1]))
        shorter = f"{SHORTER.get(match[1].lower(), match[1])} {match[2]}".lstrip()
        return shorter[:1].upper() + shorter[1:] if match[1][0].isupper() else shorter

    return _SENTENCE.sub(sentence, prose)
