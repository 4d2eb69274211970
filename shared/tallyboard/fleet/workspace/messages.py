"""Commit messages. Only the last paragraph is ours, so no other may pass for a trailer."""

import re
from collections.abc import Mapping

from tallyboard.core.terminal import inert, one_line
from tallyboard.fleet.defusing import defused

_LIKE_A_TRAILER = re.compile(r"^(?=[ \t]*(?:[\w-]+[ \t]*:|---|diff -|Index: ))", re.MULTILINE)


def commit_message(title: str, body: str, trailers: Mapping[str, object]) -> str:
    own = "\n".join(f"{name}: {one_line(str(value))}" for name, value in trailers.items() if value)
    paragraphs = one_line(title), _LIKE_A_TRAILER.sub("> ", inert(body)).strip()
    return defused("\n\n".join(filter(None, paragraphs))) + f"\n\n{own}" * bool(own) + "\n"
