"""Notes from Markdown. Each opens with the headings above it, since a summary is its opening."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from tallyboard.fleet.backlogs.backlog import lines_of
from tallyboard.tools.importers.notes.found import Found, LeftOut, Mention, Read
from tallyboard.tools.importers.notes.front_matter import front_matter
from tallyboard.tools.importers.notes.splitting import LONGEST_LEAD, Block, parts_of

WORDS_OF_A_NOTE = 4
"""With nothing under it, a heading of fewer words says nothing."""
LONGEST_LEADING_DESCRIPTION, LONGEST_LEADING_HEADINGS = 60, 80

_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_PASTED_SPACE = re.compile(r"^(\s*(?:[-*+]|#{1,6}|\d+[.)]))\u00a0")
_INTRODUCES = re.compile(r":[*_]*$|\b(following|follows|below|these)\b", re.IGNORECASE)
_FORBIDS = re.compile(
    r"\b(never|not?|avoid|forbid|prohibit|ban|bad|anti|deprecat|obsolet|old|reject|wrong)|n.t\b",
    re.IGNORECASE,
)
_PATH = r"@((?:[\w.~/-]|\\ ){1,500})"
_MENTION = re.compile(rf"`[^`]*`|(?<![^\s(]){_PATH}")
_ONLY_A_MENTION = re.compile(rf"\s*(?:[-*+]\s+)?{_PATH}\s*")


@dataclass
class Section:
    line: int
    headings: tuple[str, ...]
    blocks: list[Block] = field(default_factory=list)
    is_a_parent: bool = False

    @cached_property
    def introduction(self) -> list[str]:
        """Its last sentence, if that is about the sections under it."""
        last = next((each for each in reversed(self.blocks) if each.text), None)
        if not last or last.kind != "paragraph":
            return []
        sentence = re.split(r"(?<=[.!?]) ", " ".join(last.text.split()))[-1]
        introduces = len(sentence) <= LONGEST_LEAD and _INTRODUCES.search(sentence)
        return [sentence.rstrip(".:")] if introduces else []


def from_markdown(text: str, above: tuple[str, ...] = ()) -> Iterator[Found]:
    """`above` are the headings over the `@path` that led to this file."""
    lines = [_PASTED_SPACE.sub(r"\1 ", line.rstrip()) for line in lines_of(text)]
    front = front_matter(lines)
    lines[: front.length] = [""] * front.length
    yield from front.left_out
    yield from _take_out_comments(lines)
    texts: list[tuple[int, str]] = []
    for section in _sections(lines, (*above, *filter(None, [front.title]))):
        mentions = list(_take_out_mentions(section))
        yield from mentions
        if parts := list(parts_of(section.blocks)):
            texts += [(line, _headed(section.headings, part)) for line, part in parts]
        elif section.is_a_parent or mentions or not section.line:
            continue
        elif len(section.headings[-1].split()) >= WORDS_OF_A_NOTE:
            texts.append((section.line, " > ".join(section.headings)))
        else:
            yield LeftOut(section.line, "a heading with nothing under it")
    if not texts and front.description:
        yield Read(1, {"text": _under(front.title, front.description), **front.fields})
    elif not texts and front.length:
        yield LeftOut(1, "front matter with no note under it")
    for line, said in texts:
        yield Read(line, {"text": _described(said, front.description, len(texts)), **front.fields})


def _headed(headings: tuple[str, ...], text: str) -> str:
    """Where they would fill its summary, outer ones that forbid nothing go after the text."""
    leading = list(dict.fromkeys(headings))
    whole = " > ".join(leading)
    for heading in leading[:-1]:
        if len(" > ".join(leading)) > LONGEST_LEADING_HEADINGS and not _FORBIDS.search(heading):
            leading.remove(heading)
    path = " > ".join(leading)
    return _under(path, text) + f"\n\n(Under {whole})" * (path != whole)


def _under(heading: str, text: str) -> str:
    if not heading:
        return text
    starts_a_block = re.match(r"\s|[-*+>|]\s|\d+[.)]\s|```|~~~", text)
    return heading.removesuffix(":") + (":\n" if starts_a_block else ": ") + text


def _described(text: str, description: str, notes: int) -> str:
    """A long one goes last in a file of several notes, or they would all have one summary."""
    if not description:
        return text
    if notes == 1 or len(description) <= LONGEST_LEADING_DESCRIPTION:
        return _under(description.removesuffix("."), text)
    return f"{text}\n\n(From notes described as: {description})"


def _tokens(lines: list[str], html: bool) -> list[Token]:
    parser = MarkdownIt("commonmark", {"html": html, "maxNesting": 100})
    return parser.enable("table").disable("inline").parse("\n".join(lines))


def _take_out_comments(lines: list[str]) -> Iterator[LeftOut]:
    """A rule that was commented out must not become an entry."""
    if not any("<!--" in line for line in lines):
        return
    for token in _tokens(lines, html=True):
        if token.type == "html_block" and token.map and _COMMENT.search(token.content):
            start, stop = token.map
            kept = _COMMENT.sub(lambda x: "\n" * x[0].count("\n"), "\n".join(lines[start:stop]))
            lines[start:stop] = [line.rstrip() for line in kept.split("\n")]
            yield LeftOut(start + 1, "a comment")


def _sections(lines: list[str], above: tuple[str, ...]) -> list[Section]:
    """A block runs to the start of the next, so that no line is in none. Each item is a block."""
    tokens = _tokens(lines, html=False)
    starts = [
        (token.map[0], at)
        for at, token in enumerate(tokens)
        if token.map
        and (token.level == 0 or (token.level == 1 and token.type == "list_item_open"))
        and not token.type.endswith("_list_open")
    ]
    sections, open_ones = [Section(0, above)], dict[str, Section]()
    for (start, at), (stop, _) in pairwise([(0, -1), *starts, (len(lines), -1)]):
        kind = tokens[at].type.removesuffix("_open") if at >= 0 else "paragraph"
        if kind == "heading" and (title := " ".join(tokens[at + 1].content.split())):
            open_ones = {tag: x for tag, x in open_ones.items() if tag < tokens[at].tag}
            over = above
            for parent in open_ones.values():
                parent.is_a_parent, over = True, (*parent.headings, *parent.introduction)
            sections.append(Section(start + 1, (*over, title)))
            open_ones[tokens[at].tag] = sections[-1]
        if kind in ("heading", "hr"):
            start, kind = (tokens[at].map or [0, stop])[1], "paragraph"
        sections[-1].blocks.append(Block(start + 1, kind, lines[start:stop]))
    return sections


def _take_out_mentions(section: Section) -> Iterator[Mention]:
    """Only a line that is nothing but an `@path` is taken out."""
    for block in section.blocks:
        for at, line in enumerate(block.lines if block.kind in ("paragraph", "list_item") else []):
            is_alone = bool(_ONLY_A_MENTION.fullmatch(line) and re.search(r"[./]\w", line))
            for path in filter(None, _MENTION.findall(line)):
                path = path.replace("\\ ", " ").rstrip(".")
                yield Mention(block.line + at, path, section.headings, is_alone)
            if is_alone:
                block.lines[at] = ""
