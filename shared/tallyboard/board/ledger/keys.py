"""The board's verifier keys, and changing to a new one."""

import json

from tallyboard.board.ledger import merkle
from tallyboard.board.ledger.notes import Checkpoint, Signer, is_signed
from tallyboard.board.ledger.sealing import HEAD, checked_tail, read_head
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import Answer, ReadBatch, WriteBatch, json_object
from tallyboard.core.kernel.board import StaleRead
from tallyboard.core.kernel.erasure import LEDGER
from tallyboard.core.kernel.fields import Line, Request, Result, to_json
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.kinds import Kind
from tallyboard.core.kernel.operation import operation
from tallyboard.core.store.guards import Guard

KEY_CHANGED: Kind = "ledger.key_changed"


class ChangeKey(Request):
    previous_key: Line | None = None
    """The key that you know the ledger by. The default is the one in the database."""


class Keys(Result):
    keys: list[str]
    """The present one first."""


class Change(Result):
    body: str | None


LAST_CHANGE = f"""(
    SELECT body FROM journal WHERE subject = '{LEDGER}' AND kind = '{KEY_CHANGED}'
    ORDER BY seq DESC LIMIT 1
)"""
IS_AS_IT_WAS_READ = Guard("(SELECT note FROM checkpoint) IS :note_read", lambda *_: StaleRead())


def _listing(keys: list[str]) -> str:
    return "".join(f"{line}\n" for line in ["verifier keys", *keys])


def _vouched_for(key: str, change: str | None) -> list[str]:
    """`key`, and the earlier ones that it signed for. A row in the database alone adds none."""
    body = json.loads(change or "{}")
    keys, note = body.get("keys", []), body.get("note", "")
    is_own = keys[:1] == [key] and note.startswith(_listing(keys) + "\n—") and is_signed(note, key)
    return list(keys) if is_own else [key]


def verifier_keys(batch: ReadBatch) -> Answer[Keys]:
    def finish(found: dict[str, dict[str, str]]) -> Keys:
        own = Signer(batch.settings.secret, found["head"]["origin"]).verifier_key
        return Keys(keys=_vouched_for(own, found["change"]["body"]))

    return Answer(Keys, json_object(head=HEAD, change=json_object(body=LAST_CHANGE)), finish)


@operation("POST /v1/ledger/key", role=Role.OPERATOR)
def change_ledger_key(batch: WriteBatch, request: ChangeKey) -> Answer[Keys]:
    """After TALLY_SECRET has changed, sign the ledger with the new key, and record the change."""
    head = read_head(batch.board)
    signer = Signer(batch.settings.secret, head.origin)
    previous = request.previous_key or head.verifier_key
    if not previous or head.verifier_key in (None, signer.verifier_key):
        return verifier_keys(batch)
    if not is_signed(head.note or "", previous):
        raise TallyError("CONFLICT", "The previous key did not sign this ledger's checkpoint.")
    tail, frontier, _ = checked_tail(batch.board, 0, previous)
    change = batch.board.read(lambda _: Answer(Change, json_object(body=LAST_CHANGE))).body
    keys = list(dict.fromkeys([signer.verifier_key, *_vouched_for(previous, change)]))
    batch.bind(note_read=tail.note)
    batch.require(IS_AS_IT_WAS_READ)
    note = signer.sign(str(Checkpoint(tail.origin, tail.size, merkle.fold(frontier))))
    batch.run("UPDATE checkpoint SET note = :note, verifier_key = :key", note=note, key=keys[0])
    change = to_json({"keys": keys, "note": signer.sign(_listing(keys))})
    batch.record(KEY_CHANGED, f"'{LEDGER}'", ":change", change=change)
    return verifier_keys(batch)
