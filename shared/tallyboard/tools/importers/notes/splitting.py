"""Dividing a section into notes, so that each part keeps what introduces it."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_PART = 2000
LONGEST_LEAD = 300

_BULLET = re.compile(r"\s*[-*+](?:\s+|$)")
_IN_BOLD = re.compile(r"(\*\*|__)[^\n]+\1:?")


class Block(NamedTuple):
    line: int
    kind: str
    lines: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip("\n")


def parts_of(blocks: list[Block]) -> Iterator[tuple[int, str]]:
    """Each with its line. Bare bullets are a note each, and numbered steps stay together."""
    blocks = [block for block in blocks if block.text]
    if all(block.kind == "list_item" and _BULLET.match(block.text) for block in blocks):
        for block in blocks:
            item = block._replace(lines=_BULLET.sub("", block.text, 1).split("\n"))
            yield from ((block.line, piece) for piece in _pieces(item) if piece)
        return
    line, part, label, lead = 0, "", "", ""
    for block in blocks:
        is_label = block.kind == "paragraph" and bool(_IN_BOLD.fullmatch(block.text))
        leads = [label] * (not is_label) + [lead] * (block.kind != "paragraph" and lead != label)
        for piece in _pieces(block):
            if part and len(part) + len(piece) > LONGEST_PART:
                yield line, part.rstrip()
                part = ""
            if not part:
                line, part = block.line, "".join(f"{_end_of(x)}\n" for x in leads if x)
            part += piece + ("\n" if block.lines[-1] else "\n\n")
        if block.kind == "paragraph":
            label, lead = block.text if is_label else label, block.text
    if part:
        yield line, part.rstrip()


def _end_of(lead: str) -> str:
    return lead if len(lead) <= LONGEST_LEAD else "…" + lead[-LONGEST_LEAD:].partition(" ")[2]


def _pieces(block: Block) -> Iterator[str]:
    """A block that is too long alone is cut between lines, or else between words."""
    if len(text := block.text) <= LONGEST_PART:
        yield text
        return
    lines = text.split("\n")
    head = "\n".join(lines[: {"table": 2, "fence": 1, "list_item": 1}.get(block.kind, 0)])
    head = f"{head}\n" if 0 < len(head) <= LONGEST_LEAD else ""
    piece = ""
    for line in lines:
        wrapped = textwrap.wrap(line, LONGEST_PART, expand_tabs=False, break_on_hyphens=False)
        for each in wrapped if len(line) > LONGEST_PART else [line]:
            if len(piece) + len(each) > LONGEST_PART and piece not in ("", head):
                yield piece.rstrip()
                piece = head
            piece += f"{each}\n"
    yield piece.rstrip()
