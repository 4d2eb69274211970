"""Agents' Markdown and code as HTML: no raw HTML, no images, and links only to the web."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from tallyboard.core.terminal import inert

MAX_HIGHLIGHTED = 10_000
MAX_RENDERED = 30_000
# Only well-worn lexers, since another's patterns could take very long on hostile text.
LANGUAGES = "python py js javascript ts typescript json sh bash diff sql go rust c cpp toml yaml"


def _highlighted(text: str, language: str, *_: str) -> str:
    if language.lower() in LANGUAGES.split() and len(text) <= MAX_HIGHLIGHTED:
        with suppress(ClassNotFound):
            return highlight(text, get_lexer_by_name(language), HtmlFormatter(nowrap=True))
    return str(escape(text))


class Safe(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return url.lower().startswith(("http://", "https://"))


def _adjusted(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    token = tokens[index]
    token.attrs.pop("style", None)  # A table's alignment, which the page's policy would refuse.
    if token.type == "link_open":
        token.attrs |= {"rel": "noopener noreferrer nofollow", "target": "_blank"}
    elif token.type.startswith("heading"):
        token.tag = "h4"  # Below the page's own.
    return str(renderer.renderToken(tokens, index, *rest))


_markdown = Safe("commonmark", {"html": False, "breaks": True, "highlight": _highlighted})
_markdown.enable(["table", "strikethrough"]).disable("image")
for _rule in "link_open", "th_open", "td_open", "heading_open", "heading_close":
    _markdown.add_render_rule(_rule, _adjusted)


def markdown(text: str | None) -> Markup:
    if len(text or "") > MAX_RENDERED:
        return code(text or "")
    return Markup('<div class="prose">{}</div>').format(Markup(_markdown.render(inert(text or ""))))


def code(text: str, language: str | None = None) -> Markup:
    coloured = Markup(_highlighted(inert(text), language or ""))
    return Markup('<pre tabindex="0"><code>{}</code></pre>').format(coloured)


def refusal(message: str) -> Markup:
    """A board's error for a person: with its names as code, and without its advice on routes."""
    parts = re.sub(r" GET /v1/\S+ [a-z ]+\.", "", inert(message)).split("`")
    as_code = Markup("<code>{}</code>").format
    return Markup().join(as_code(part) if place % 2 else part for place, part in enumerate(parts))
