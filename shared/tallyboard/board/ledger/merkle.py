"""The Merkle tree of RFC 6962. A *span* is a half-open range of leaves."""

from collections.abc import Sequence
from hashlib import sha256

Span = tuple[int, int]
Node = tuple[int, int]
"""A complete subtree: how many leaves there are up to its end, and its height."""

EMPTY_ROOT = sha256().digest()


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def fold(hashes: Sequence[bytes]) -> bytes:
    """The hash of a span, from those of its `nodes`."""
    root = hashes[-1] if hashes else EMPTY_ROOT
    for left in reversed(hashes[:-1]):
        root = node_hash(left, root)
    return root


def append(frontier: list[bytes], seq: int, hashed: bytes) -> str:
    """Add leaf number `seq`, counted from 1, to the nodes of the tree before it.

    Returns its hash and those of the subtrees that it completes, in hex.
    """
    completed = hashed.hex()
    while not seq & 1:
        hashed = sha256(b"\1" + frontier.pop() + hashed).digest()
        completed += hashed.hex()
        seq >>= 1
    frontier.append(hashed)
    return completed


def nodes(span: Span) -> list[Node]:
    """The complete subtrees that make up a span, largest first."""
    start, end = span
    found = []
    while start < end:
        height = (end - start).bit_length() - 1
        start += 1 << height
        found.append((start, height))
    return found


def _middle(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The spans whose hashes prove a leaf, nearest first."""
    spans, start, end = [], 0, size
    while end - start > 1:
        if index < (middle := _middle(start, end)):
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    return spans[::-1]


def consistency_spans(old: int, size: int) -> list[Span]:
    """The spans whose hashes prove that the tree of `old` leaves is the start of this one."""
    spans, start, end = [], 0, size
    while 0 < old < end:
        if old <= (middle := _middle(start, end)):
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    return [(start, end)] * (start > 0) + spans[::-1]


def includes(root: bytes, size: int, index: int, leaf: bytes, proof: Sequence[bytes]) -> bool:
    if not 0 <= index < size or len(spans := inclusion_spans(index, size)) != len(proof):
        return False
    hashed = leaf_hash(leaf)
    for (start, _), other in zip(spans, proof, strict=True):
        hashed = node_hash(other, hashed) if start < index else node_hash(hashed, other)
    return hashed == root
