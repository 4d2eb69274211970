"""Checking a receipt with nothing but a key, and saying what it does and does not prove."""

import json
from base64 import b64decode
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tallyboard.board.ledger import merkle
from tallyboard.board.ledger.leaves import body_hash
from tallyboard.board.ledger.notes import Checkpoint, is_signed
from tallyboard.board.ledger.receipts import FORMAT, Proven, Receipt, Statement, landing_in, state
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.fields import KIB, Result
from tallyboard.tools.auditing.landings import Said, compare_with_git, landing_findings

MAX_RECEIPT_BYTES = 8192 * KIB


class Findings(Result):
    ok: bool = True
    proven: list[str]
    claimed: list[str]
    """What the board was told, and did not check."""
    not_proven: list[str]


def _invalid(why: str) -> TallyError:
    return TallyError("CONFLICT", f"The receipt is NOT valid: {why}.")


def check_receipt(
    document: Any, key: str, content_sha256: str | None = None, repository: Path | None = None
) -> Findings:
    is_signed("", key)  # Refuses one that is mistyped.
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _invalid(f"its `format` is not {FORMAT}, the one that this version reads")
    try:
        receipt = Receipt.model_validate(document, strict=True)
        signed = Checkpoint.parse(receipt.note)
        if not (is_signed(receipt.note, key) and key.startswith(f"{signed.origin}+")):
            raise _invalid("its checkpoint was not signed with this key")
        headers = [_included(entry, signed) for entry in receipt.entries]
        _check_belong_together(headers, receipt.entries)
        said, landing = state(receipt.entries), landing_in(receipt.entries)
        landed = landing_findings(landing) if landing else Said([], [])
    except ValidationError as invalid:
        place = ".".join(map(str, invalid.errors()[0]["loc"]))
        raise _invalid(f"{place!a:.60} is missing or of the wrong type") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _invalid("one of its entries is malformed") from None
    for name, value in said:
        if getattr(receipt, name) != value:
            raise _invalid(f"its `{name}` is not what its entries say")
    if receipt.landing not in (None, landing):
        raise _invalid("its `landing` is not what its entries say")
    if content_sha256 and not said.delivery["content_sha256"]:
        message = "The receipt is sound, but its hash is redacted or withheld. Drop --content."
        raise TallyError("CONFLICT", message)
    if content_sha256 and content_sha256 != said.delivery["content_sha256"]:
        raise _invalid(f"this content is not what was delivered. Its SHA-256 is {content_sha256}")
    found = _findings(said, signed, has_content=bool(content_sha256))
    proven, not_proven = found.proven + landed.proven, found.not_proven
    if repository and not landing:
        message = "The receipt is sound, but it holds no landing to compare with git. Drop --repo."
        raise TallyError("CONFLICT", message)
    if repository and landing:
        verdict = json.loads(receipt.entries[-1].body_text or "{}")
        proven += compare_with_git(repository, landing, verdict["delivery_id"])
    elif landing:
        not_proven = [*not_proven, "That git agrees. Give --repo to compare it with a clone."]
    return Findings(proven=proven, claimed=found.claimed + landed.claimed, not_proven=not_proven)


def _included(entry: Proven, signed: Checkpoint) -> dict[str, Any]:
    leaf, *proof = (b64decode(each, validate=True) for each in (entry.leaf, *entry.proof))
    header: dict[str, Any] = json.loads(leaf)
    if not merkle.includes(signed.root, signed.size, header["seq"] - 1, leaf, proof):
        raise _invalid("an entry is not in the signed tree")
    if entry.body_text is not None:
        # A longer salt could take in the start of the body.
        salt = bytes.fromhex(entry.salt or "")
        if len(salt) != 16 or body_hash(salt, entry.body_text.encode()) != header["body"]:
            raise _invalid(f"the body of entry {header['seq']} is not what was sealed")
    return header


def _check_belong_together(headers: list[dict[str, Any]], entries: list[Proven]) -> None:
    if not 1 <= len(headers) <= 2 or headers[0]["kind"] != "task.delivered":
        raise _invalid("it does not hold one delivery")
    for header, entry in zip(headers[1:], entries[1:], strict=True):
        is_verdict = header["kind"] in ("task.accepted", "task.rejected")
        follows = (header["parent"], header["subject"]) == (
            headers[0]["seq"],
            headers[0]["subject"],
        )
        if not (is_verdict and follows) or (
            entry.body_text and not json.loads(entry.body_text)["delivery_id"]
        ):
            raise _invalid("its second entry is not a verdict on this delivery")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _when(at: int) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _findings(said: Statement, signed: Checkpoint, has_content: bool) -> Findings:
    task, delivery, verdict = said.task, said.delivery, said.verdict
    agent = f"{'the guest ' * bool(delivery['by_guest'])}{delivery['agent']}"
    proven = [
        f"The board {signed.origin} recorded this, and it has not changed since it was sealed.",
        f"By the board's clock, {agent} delivered on task {task['id']} at {_when(delivery['at'])}.",
    ]
    claimed, not_proven = [], ["That the work is right, or that it meets the criterion."]
    if sha256 := delivery["content_sha256"]:
        proven += [
            f"The task was then: {_quoted(task['title'])}",
            f"Its acceptance criterion was then: {_quoted(task['acceptance'])}",
        ]
        if delivery["verify_mode"] == "stored":
            proven.append(f"The board itself hashed the content: SHA-256 {sha256}.")
        else:
            mode = delivery["verify_mode"]
            claimed.append(f"The content has SHA-256 {sha256}. The board never saw it ({mode}).")
        proven += ["The content that you gave has that hash."] * has_content
        told = {
            "url": "It is at",
            "commit": "Its commit is",
            "model": "Its model was",
            "notes": "Notes:",
        }
        claimed += [f"{words} {_quoted(delivery[x])}" for x, words in told.items() if delivery[x]]
    else:
        not_proven.append("What was delivered: that part is redacted, or withheld.")
    if not verdict:
        not_proven.append("Any verdict. There may be one that this receipt does not hold.")
    elif verdict["verdict"] == "accepted" and not verdict["by"]:
        proven.append(f"It was accepted at {_when(verdict['at'])}.")
        not_proven.append("Whether anyone reviewed it: that part is redacted, or withheld.")
    elif verdict["by"] == "auto":
        proven.append("It was accepted automatically, with no review.")
    else:
        own = ", who is its own deliverer," * (verdict["agent"] == delivery["agent"])
        proven.append(f"{verdict['agent']}{own} {verdict['verdict']} it at {_when(verdict['at'])}.")
        claimed += [f"The verdict's notes: {_quoted(verdict['notes'])}"] if verdict["notes"] else []
    return Findings(proven=proven, claimed=claimed, not_proven=not_proven)
