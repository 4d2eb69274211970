"""A delivery's landing as callers and the journal see it, in SQL over the delivery `d`."""

from tallyboard.board.tasks.queueing import APPROVED_BY, MUST_LAND, QUEUED, landing
from tallyboard.core.kernel.batches import json_bool, json_object

_LANDED = {
    "commit": "g.commit_id",
    "onto": "c.onto",
    "checked_commit": "c.commit_id",
    "tree": "c.tree",
    "check": "json(c.checked)",
    "checked_by": "c.checked_by",
    "approved_by": "g.approved_by",
    "lander": "g.lander",
    "by_hand": json_bool("g.state = 'landed' AND g.candidate IS NULL AND g.pull IS NULL"),
    "pull_request": "json(g.pull)",
}
_ITS_CANDIDATE = "LEFT JOIN candidate c ON c.number = g.candidate"

_PROOF = json_object(
    **_LANDED,
    delivered_commit="d.commit_id",
    base="(SELECT lands_on FROM project WHERE key = t.project)",
)
PROOF = f"json((SELECT {_PROOF} FROM landing g {_ITS_CANDIDATE} WHERE g.delivery = d.number))"
"""What the journal says of a landing. It also names the task `t`."""

_WHY_REVERTED = f"(SELECT body FROM task WHERE number = {landing('reverted_by')})"
NOTES = f"iif(:role = 'guest', NULL, coalesce({landing('notes')}, {_WHY_REVERTED}))"
"""They can hold a check's output, which is for members only."""

_STATE = f"""CASE
    WHEN g.state IN ('landed', 'returned') THEN g.state
    WHEN g.state = 'pushing' THEN 'testing'
    WHEN {QUEUED} THEN coalesce(g.state, 'queued')
    ELSE 'waiting'
END"""
_SHOWN = json_object(
    "g",
    "cause changes_sha256 reverted_by",
    **_LANDED | {"approved_by": f"iif(d.pending, {APPROVED_BY}, g.approved_by)"},
    state=_STATE,
    notes=NOTES,
)
LANDING = f"""json((
    SELECT {_SHOWN} FROM task t LEFT JOIN landing g ON g.delivery = d.number {_ITS_CANDIDATE}
    WHERE t.number = d.task AND (g.state IN ('landed', 'returned') OR d.pending AND {MUST_LAND})
))"""
