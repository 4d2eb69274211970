"""What a task's past means for its next attempt: why it runs, and which work it continues."""

from tallyboard.board.tasks.queueing import landing

# A machine that could not prepare a workspace ran nothing, so the reason before it still stands.
_LAST = """(
    SELECT max(fence) FROM lease
    WHERE task = t.number AND state != 'live' AND excuse IS NOT 'machine'
)"""
REASON = f"""coalesce(
    (
        SELECT 'answered' FROM question
        WHERE task = t.number AND answer NOT NULL AND fence >= coalesce({_LAST}, 0)
    ),
    (
        SELECT CASE
            WHEN d.verdict = 'rejected' THEN 'rejected'
            WHEN {landing("state")} = 'returned'
                THEN iif({landing("cause")} = 'conflict', 'conflict', 'landing_failed')
            WHEN {landing("reverted_by")} NOT NULL THEN 'rejected'
            WHEN d.number NOT NULL THEN 'new'
            WHEN p.excuse = 'gate' THEN 'answered'
            WHEN p.state = 'failed' AND p.excuse IS NULL THEN 'failed'
            ELSE 'interrupted'
        END
        FROM lease p LEFT JOIN delivery d ON d.task = p.task AND d.fence = p.fence
        WHERE p.task = t.number AND p.fence = {_LAST}
    ),
    'new'
)"""
STARTS_AFTER = f"""(
    SELECT coalesce(max(fence), 0) FROM delivery d
    WHERE task = t.number AND (fresh OR {landing("state")} = 'landed')
)"""
"""The work of the attempts up to this fence is not to be continued."""
