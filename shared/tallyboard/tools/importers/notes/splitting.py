"""Dividing a section into notes, so that each part keeps what introduces it."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_PART = 2000
LONGEST_LEAD = 300

_BULLET = re.compile(r"\s*[-*+](?:\s+|$)")
_IN_BOLD = re.compile(r"(\*\*|__)[^\n]*[^.!\n]\1:?")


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
        yield from _items(blocks)
        return
    line, part, label, lead = 0, "", "", ""
    for block in blocks:
        is_label = block.kind == "paragraph" and bool(_IN_BOLD.fullmatch(block.text))
        leads = [label] * (not is_label) + [lead] * (block.kind != "paragraph" and lead != label)
        for piece in _pieces(block):
            if part and len(part) + len(piece) > LONGEST_PART:
                if not (part.rstrip() in leads and len(part) <= LONGEST_LEAD):
                    yield line, part.rstrip()
                part = ""
            if not part:
                line, part = block.line, "".join(f"{_end_of(x)}\n" for x in leads if x)
            part += piece + ("\n" if block.lines[-1] else "\n\n")
        if block.kind == "paragraph":
            label, lead = block.text if is_label else label, block.text
    if part:
        yield line, part.rstrip()


def _items(bullets: list[Block]) -> Iterator[tuple[int, str]]:
    """One that is only bold, or ends in a colon, is a label for the plain ones after it."""
    items = [x._replace(lines=_BULLET.sub("", x.text, 1).split("\n")) for x in bullets]
    labels = [
        len(x.text) <= LONGEST_LEAD and (_IN_BOLD.fullmatch(x.text) or x.text.endswith(":"))
        for x in items
    ]
    label = ""
    for item, is_label, is_next_one in zip(items, labels, [*labels[1:], True], strict=False):
        if is_label and not is_next_one:
            label = f"{item.text.rstrip(':')}: "
            continue
        if is_label:
            label = ""
        yield from ((item.line, label + piece) for piece in _pieces(item) if piece)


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
