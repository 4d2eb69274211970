"""Making a write safe to repeat: its first answer is stored in its own batch."""

import secrets
from collections.abc import Mapping
from typing import Any

from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import WriteBatch
from tallyboard.core.store.guards import Guard

KEPT_SECONDS = 7 * 86400
OWN_KEY_KEPT_SECONDS = 3600  # The server's own key has only to outlive the database's retries.
MAX_KEY_LENGTH = 255


class Repeat(Exception):
    """The write has been committed before."""

    def __init__(self, answer: str, same_request: bool) -> None:
        self.answer = answer
        self.same_request = same_request
        """The store lost a reply and retried; the caller has not repeated anything."""


def _repeat(args: Mapping[str, Any], first: list[str]) -> Exception:
    path, request, answer = first
    if path != args["idempotent_path"]:
        return TallyError("CONFLICT", f"This idempotency key was used for {path}. Send a new one.")
    return Repeat(answer, same_request=request == args["request_id"])


FIRST_USE = Guard(
    "first.key IS NULL",
    _repeat,
    detail="json_array(first.path, first.request, first.answer)",
    joins="""LEFT JOIN idempotency first
        ON first.agent = coalesce(@agent, '') AND first.key = :idempotency_key
        AND first.expires_at > :clock""",
)


def check_key(key: str | None) -> None:
    if key and not (len(key) <= MAX_KEY_LENGTH and key.isascii() and key.isprintable()):
        raise TallyError(
            "INVALID_BODY",
            f"`Idempotency-Key` must be at most {MAX_KEY_LENGTH} printable ASCII characters.",
        )


def take_key(batch: WriteBatch, key: str | None, path: str) -> None:
    """Abort the batch with `Repeat` if its key has been used. Without `key`, make one."""
    check_key(key)
    request_id = secrets.token_hex(12)
    batch.bind(
        request_id=request_id,
        idempotency_key=key or request_id,
        idempotent_path=path,
        kept_seconds=KEPT_SECONDS if key else OWN_KEY_KEPT_SECONDS,
    )
    batch.require(FIRST_USE)


def keep_answer(batch: WriteBatch, answer: str) -> None:
    batch.run(f"""
        REPLACE INTO idempotency (agent, key, path, request, answer, expires_at)
        VALUES (
            coalesce(@agent, ''), :idempotency_key, :idempotent_path, :request_id, {answer},
            @now + :kept_seconds
        )
        RETURNING answer, agent
    """)
