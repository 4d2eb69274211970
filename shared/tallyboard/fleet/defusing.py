"""Agents' text on a forge, where it must mention nobody and close no issue."""

import re

from tallyboard.core.terminal import inert

_VERB = r"(?<![a-z])(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|reopen(?:s|ed)?)"
_ISSUE = r"(?:[\w.-]{1,100}/[\w.-]{1,100})?[#!]\d|gh-\d|https?://\S{1,300}/(?:issues|pulls?)/\d"
_CLOSES = re.compile(rf"{_VERB}(?=[\W_]+?(?:{_ISSUE}))|{_VERB}(?=[#!]\d)", re.IGNORECASE)
_MENTIONS = re.compile(r"(?<![a-zA-Z0-9])@(?=\w)")
_MARKUP = re.compile(r"[\\`*_~\[\]<>&|$]")


def defused(text: str) -> str:
    """For a commit's message or a title."""
    return _MENTIONS.sub("@\u200b", _CLOSES.sub(r"\g<0> issue", inert(text)))


def literal(text: str) -> str:
    """For Markdown. No markup is left that could hide text, fetch an image or spell a mention."""
    return _MARKUP.sub(r"\\\g<0>", defused(text))


def quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in literal(text.strip()).split("\n"))
