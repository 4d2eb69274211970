"""A leaf: the bytes that stand for a journal row in the tree."""

from hashlib import sha256
from json.encoder import encode_basestring

FIRST_PREV = "0" * 64


def body_hash(salt: bytes, body: bytes) -> str:
    return sha256(salt + body).hexdigest()


def make_leaf(
    seq: int,
    at: int,
    actor: str | None,
    kind: str,
    subject: str,
    parent: int | None,
    body: str | None,
    prev: str,
) -> str:
    """RFC 8785, written out, since a library takes longer than all the hashing.

    `body` and `prev` are hashes. `tally ledger verify --deep` checks the form with that library.
    """
    by = "null" if actor is None else encode_basestring(actor)
    hashed = "null" if body is None else f'"{body}"'
    return (
        f'{{"actor":{by},"at":{at},"body":{hashed},"kind":{encode_basestring(kind)},'
        f'"parent":{"null" if parent is None else parent},"prev":"{prev}","seq":{seq},'
        f'"subject":{encode_basestring(subject)}}}'
    )
