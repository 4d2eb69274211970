"""Verifying a ledger in one pass, in memory that does not grow with it unless it is deep."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Literal, get_args

from tallyboard.board.ledger import merkle
from tallyboard.board.ledger.leaves import FIRST_PREV, make_leaf
from tallyboard.board.ledger.notes import Checkpoint, is_signed
from tallyboard.board.ledger.records import RecordType
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.erasure import LEDGER
from tallyboard.core.kernel.fields import Result
from tallyboard.tools.auditing.replay import Replay, differences
from tallyboard.tools.auditing.sources import Redactions, Row, Source

Depth = Literal["chain", "bodies", "deep"]
MAX_TRIES = 3


class Verification(Result):
    ok: bool
    problem: str | None = None
    first_bad: int | None = None
    """The entry at which it went wrong, where that can be told."""
    depth: Depth
    size: int = 0
    unsealed: int = 0
    redacted: int = 0
    records: int = 0
    """Those that were compared with the replay."""
    verifier_key: str | None = None
    note: str | None = None


class Bad(Exception):
    def __init__(self, problem: str, seq: int | None = None) -> None:
        self.problem, self.seq = problem, seq


def verify(
    source: Source, depth: Depth, key: str | None = None, since: Sequence[str] = ()
) -> Verification:
    """`key` is the one to trust, or else the source's own. `since` are earlier checkpoints."""
    earlier = [Checkpoint.parse(note) for note in since]
    if key:
        is_signed("", key)  # Refuses one that is mistyped.
    for _ in range(MAX_TRIES):
        redactions = Redactions(source)
        outcome = _attempt(source, depth, key, earlier, redactions)
        # On a board that is in use, a redaction can come between two pages.
        if outcome.ok or Redactions(source).last == redactions.last:
            break
    return outcome


def _attempt(
    source: Source, depth: Depth, key: str | None, earlier: list[Checkpoint], redactions: Redactions
) -> Verification:
    note, stated = source.checkpoint()
    found = Verification(ok=True, depth=depth, verifier_key=key or stated, note=note)
    try:
        signed = _signed(note, key or stated, stated)
        found = found.model_copy(update={"size": signed.size})
        replay = Replay(redactions) if depth == "deep" else None
        roots = {each.size: merkle.EMPTY_ROOT for each in (signed, *earlier)}
        end, erased = _walk(
            source, signed.size, redactions, depth, roots, _deeply(replay) if replay else None
        )
        if roots[signed.size] != signed.root:
            raise Bad("The entries agree, but not with the signed root: they were rewritten.")
        for each in earlier:
            _check_extends(signed, each, roots[each.size])
        compared = _compare(source, replay, redactions, end) if replay else 0
    except Bad as bad:
        return found.model_copy(update={"ok": False, "problem": bad.problem, "first_bad": bad.seq})
    except sqlite3.Error as error:
        return found.model_copy(update={"ok": False, "problem": f"It cannot be read: {error}."})
    counts = {"unsealed": end - signed.size, "redacted": erased, "records": compared}
    return found.model_copy(update=counts)


def _signed(note: str | None, key: str | None, stated: str | None) -> Checkpoint:
    if not note:
        raise Bad("It has no checkpoint, so nothing in it is signed.")
    try:
        signed = Checkpoint.parse(note)
        if is_signed(note, key or "") and (key or "").startswith(f"{signed.origin}+"):
            return signed
    except TallyError as error:
        raise Bad(f"Its checkpoint is damaged. {error.message}") from None
    if key != stated:
        raise Bad(
            f"Its checkpoint is not under {key}. If the key was changed, pass --verifier-key."
        )
    raise Bad("Its checkpoint's signature is wrong.")


def _walk(
    source: Source,
    size: int,
    redactions: Redactions,
    depth: Depth,
    roots: dict[int, bytes],
    also: Callable[[Row], None] | None,
) -> tuple[int, int]:
    """Fills in `roots` by size. Returns how many entries there are, and how many are erased."""
    frontier: list[bytes] = []
    prev, end, erased, with_bodies, append = FIRST_PREV, 0, 0, depth != "chain", merkle.append
    for row in source.rows():
        seq, at, actor, kind, subject, parent, body, salt, leaf, hashes = row
        end += 1
        if seq != end:
            raise Bad(f"Entry {end} is missing.", end)
        if body is None:
            erased += 1
            if seq not in redactions.entries:
                raise Bad(
                    f"The body of entry {seq} is gone, and no redaction accounts for it.", seq
                )
        if seq <= size:
            if leaf is None:
                raise Bad(f"The seal of entry {seq} is missing.", seq)
            if body is not None and (with_bodies or subject == LEDGER):
                hashed: str | None = sha256((salt or b"")[:16].ljust(16) + body).hexdigest()
            else:
                hashed = _stated_body(leaf)
            if leaf != make_leaf(seq, at, actor, kind, subject, parent, hashed, prev):
                raise Bad(_explain(row, hashed, prev), seq)
            if hashes != append(frontier, seq, sha256(b"\0" + leaf.encode()).digest()):
                raise Bad(f"The stored hashes of entry {seq} are not those of its leaf.", seq)
            prev = (hashes or "")[:64]
            if seq in roots:
                roots[seq] = merkle.fold(frontier)
        if also:
            also(row)
    if end < size:
        raise Bad(f"It ends at entry {end}, but its checkpoint covers {size}: it was cut.", end + 1)
    return end, erased


def _stated_body(leaf: str) -> str | None:
    stated = leaf.partition(',"body":')[2]
    return stated[1:65] if stated[:1] == '"' else None


def _explain(row: Row, hashed: str | None, prev: str) -> str:
    seq, leaf = row[0], row[8] or ""
    if f'"prev":"{prev}"' not in leaf:
        return f"Entry {seq} does not follow from the one before it."
    part = "body" if hashed != _stated_body(leaf) else "header"
    return f"The {part} of entry {seq} is not what was sealed."


def _check_extends(signed: Checkpoint, earlier: Checkpoint, root: bytes) -> None:
    if earlier.origin != signed.origin:
        raise Bad(f"The earlier checkpoint is of another board, {earlier.origin}.")
    if earlier.size > signed.size:
        message = f"It had {earlier.size} entries before, and has {signed.size} now: it was cut."
        raise Bad(message, signed.size + 1)
    if earlier.root != root:
        raise Bad(f"Its first {earlier.size} entries are not what they were: they were rewritten.")


def _deeply(replay: Replay) -> Callable[[Row], None]:
    import rfc8785

    def check(row: Row) -> None:
        seq, leaf = row[0], row[8]
        try:
            if leaf and rfc8785.dumps(json.loads(leaf)) != leaf.encode():
                raise Bad(f"The leaf of entry {seq} is not in canonical form.", seq)
            replay.apply(row)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Bad(f"Entry {seq} is not of the form that its kind has.", seq) from None

    return check


def _compare(source: Source, replay: Replay, redactions: Redactions, end: int) -> int:
    """The records are read after the journal, so on a busy board the replay has to catch up."""
    compared = 0
    for kind in get_args(RecordType):
        known, seen = set(replay.records[kind]), set()
        for as_of, live in source.records(kind):
            if as_of > end:
                for row in source.rows(after=end):
                    replay.apply(row)
                    end = row[0]
            seen.add(id_ := live["id"])
            last = replay.changed_at.get(id_)
            if last is None or id_ not in replay.records[kind]:
                raise Bad(f"The {kind} {id_} is stored, but the ledger does not have it.")
            if last <= as_of and (changed := differences(replay.records[kind][id_], live)):
                raise Bad(
                    f"The {kind} {id_} differs from the ledger in: {', '.join(changed)}.", last
                )
            if kind == "artifact" and sha256(source.artifact(id_) or b"").hexdigest() != id_:
                raise Bad(f"The artifact {id_} does not have that hash.", last)
            compared += 1
        for id_ in sorted(known - seen - redactions.artifacts, key=replay.changed_at.__getitem__):
            raise Bad(f"The {kind} {id_} is in the ledger, but is gone.", replay.changed_at[id_])
    return compared
