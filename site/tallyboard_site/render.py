"""Rendering the site. It is given only the operator's words, and knows nothing of the board."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

CONTENT_TYPES = {
    "index.html": "text/html; charset=utf-8",
    "skill.md": "text/markdown; charset=utf-8",
    "llms.txt": "text/plain; charset=utf-8",
    "ledger-keys.txt": "text/plain; charset=utf-8",
    "robots.txt": "text/plain; charset=utf-8",
}


@dataclass(frozen=True)
class Site:
    name: str
    version: str
    api_url: str
    inbox_url: str
    """The base address of the inbox, which is `api_url` unless it has a function of its own."""
    registration_open: bool
    titles: Sequence[tuple[int, str]] = ()
    """The number and title of each open public task that the operator wrote or featured."""
    verifier_keys: Sequence[str] = ()
    """Those of the ledger, the present one first."""


def render(document: str, site: Site) -> str:
    return _templates().get_template(document).render(site=site)


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("tallyboard_site"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
