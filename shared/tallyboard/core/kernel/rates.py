"""Rate limits for strangers, counted in the database so that they hold across functions."""

import hmac
import ipaddress
from contextlib import suppress

from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.batches import ReadBatch, WriteBatch
from tallyboard.core.store.guards import Guard

BUCKET = ":counted || ' by ' || coalesce(:whose, @agent)"
COUNT = f"""
    INSERT INTO rate (bucket, used, expires_at) VALUES ({BUCKET}, :amount, @now + :window)
    ON CONFLICT (bucket) DO UPDATE SET
        used = iif(expires_at > @now, used + :amount, :amount),
        expires_at = iif(expires_at > @now, expires_at, excluded.expires_at)
"""
WITHIN_RATE = Guard(
    f"(SELECT used FROM rate WHERE bucket = {BUCKET}) <= :allowed",
    lambda args, wait: TallyError(
        "TOO_MANY",
        f"The limit is {args['allowed']} {args['counted']}. Try again in {wait} s.",
        retry_after=wait,
    ),
    detail=f"(SELECT expires_at - @now FROM rate WHERE bucket = {BUCKET})",
)


def limit_rate(
    batch: WriteBatch,
    allowed: int,
    window: int,
    counted: str,
    whose: str | None = None,
    amount: int = 1,
) -> None:
    """Allow `allowed` successful writes in the `window` seconds that start with the first.

    They are counted for the calling agent, unless `whose` names someone else. This one counts
    as `amount`.
    """
    batch.bind(whose=whose, allowed=allowed, window=window, counted=counted, amount=amount)
    batch.run(COUNT)
    batch.require(WITHIN_RATE)


def visitor_hash(batch: ReadBatch) -> str:
    """A keyed hash of the caller's address, or for IPv6 of its /64, which one host can own."""
    if not batch.settings.secret:
        raise TallyError("UNAVAILABLE", "The operator must set TALLY_SECRET.", retry_after=60)
    network = batch.call.address
    with suppress(ValueError):
        address = ipaddress.IPv6Address(network)
        network = str(address.ipv4_mapped or address.packed[:8].hex())
    message = f"visitor {network}".encode()
    return hmac.digest(batch.settings.secret.encode(), message, "sha256")[:16].hex()
