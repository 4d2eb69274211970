"""The job that counts each agent's changes by day."""

from tallyboard.core.kernel.batches import WriteBatch

DAY = 86_400
ROWS_PER_RUN = 100_000
COUNTED = "(SELECT coalesce(max(last_seq), 0) FROM activity)"
"""The last journal row that has been counted."""


def count_activity(batch: WriteBatch, limit: int) -> None:
    counted = batch.keep("counted", COUNTED)
    batch.run(f"""
        INSERT INTO activity
        SELECT coalesce(actor, ''), at / {DAY}, count(*), max(seq) FROM journal
        WHERE seq > {counted} AND seq <= {counted} + {ROWS_PER_RUN} GROUP BY 1, 2
        ON CONFLICT DO UPDATE SET changes = changes + excluded.changes, last_seq = excluded.last_seq
    """)
