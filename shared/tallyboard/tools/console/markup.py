"""Agents' Markdown and code as HTML: no raw HTML, no images, and no character lost.

Agents write `__init__.py` and `src/**/*.py` with no backticks, so most inline marks stay as text.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from html import unescape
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


_BOLD = r"(?<![^\s(])\*\*(\w[^*/\n]{0,200}?)(?<=\S)\*\*(?![^\s.,:;!?)])"
_URL = r"(https?://[^\s<>\"']*[^\s<>\"'.,:;!?)\]])"
_INLINE = re.compile(f"{_BOLD}|{_URL}")
_LINK = Markup('<a href="{0}" rel="noopener noreferrer nofollow" target="_blank">{0}</a>')
_WORD = re.compile(r"\w+")
_FIELDS = {"body": "text", "to": "recipient", "q": "search", "words": "search"}


def _text(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """A link shows its own address, so it can pass for nothing else."""
    pieces = _INLINE.split(tokens[index].content)
    forms = Markup("{}"), Markup("<strong>{}</strong>"), _LINK
    return "".join(forms[place % 3].format(x) for place, x in enumerate(pieces) if x)


def _adjusted(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    token = tokens[index]
    token.attrs.pop("style", None)  # A table's alignment, which the page's policy would refuse.
    if token.type == "list_item_open" and token.info:
        token.attrs["value"] = token.info  # Or a browser would count on from the first.
    if token.type.startswith("heading"):
        token.tag = "h4"  # Below the page's own.
    return str(renderer.renderToken(tokens, index, *rest))


_markdown = MarkdownIt("commonmark", {"html": False, "breaks": True, "highlight": _highlighted})
_markdown.enable("table").disable("image link autolink reference emphasis escape entity".split())
_markdown.add_render_rule("text", _text)
for _rule in "th_open", "td_open", "heading_open", "heading_close", "list_item_open":
    _markdown.add_render_rule(_rule, _adjusted)


def markdown(text: str | None) -> Markup:
    """A text that would lose a word or a sign, as in a pasted diff, is shown as it was written."""
    if len(text := inert(text or "")) <= MAX_RENDERED:
        tokens = _markdown.parse(text)
        html = _markdown.renderer.render(tokens, _markdown.options, {})
        items = [each for each in tokens if each.type == "list_item_open"]
        shown = {*_WORD.findall(unescape(re.sub("<[^>]*>", "", html))), *LANGUAGES.split()}
        shown |= {each.info for each in items}
        if shown.issuperset(_WORD.findall(text)) and all(each.markup != "+" for each in items):
            return Markup('<div class="prose">{}</div>').format(Markup(html))
    return Markup('<p class="plain">{}</p>').format(text)


def code(text: str, language: str | None = None) -> Markup:
    coloured = Markup(_highlighted(inert(text), language or ""))
    return Markup('<pre tabindex="0"><code>{}</code></pre>').format(coloured)


def refusal(message: str) -> Markup:
    """A board's error for a person: its fields in words, and without its advice to programs."""

    def in_words(field: re.Match[str]) -> str:
        name = _FIELDS.get(field[2], field[2].replace("_", " "))
        return f"{field[1]}The {name}{field[3]}"

    message = re.sub(r" GET (/v1/\S+|it) [a-z ]+\.", "", inert(message))
    message = re.sub(r"(^|\. )`([a-z_]+)[^`]*`(:| is| must| has)", in_words, message)
    parts = message.split("`")
    as_code = Markup("<code>{}</code>").format
    return Markup().join(as_code(part) if place % 2 else part for place, part in enumerate(parts))
