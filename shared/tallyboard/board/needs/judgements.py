"""The needs that ask for a person's judgement: questions, gates, reviews, proposals and lessons."""

from tallyboard.board.needs.sources import Source, on_task
from tallyboard.board.tasks.approvals import IS_EMPTY_HANDED
from tallyboard.board.tasks.gates import CONCERNED_BY_GATE
from tallyboard.board.tasks.holds import CAPPED, GATE_STATUS, TASKS_OF_GATE
from tallyboard.board.tasks.queueing import AWAITS_AN_AGENT, IS_IN_REVIEW, MUST_LAND, landing
from tallyboard.board.tasks.status import TO_REVIEW

LESSON = "lesson"
"""The one kind that holds no work up, so nobody is called for it."""
UNATTENDED_SECONDS = 600
LONG_AGO = f"@now - {UNATTENDED_SECONDS}"


def held(why: str) -> str:
    return f"FROM task t INDEXED BY task_held WHERE t.held = '{why}' AND t.closed_at IS NULL"


def _question(column: str) -> str:
    return f"(SELECT {column} FROM question WHERE task = t.number ORDER BY number DESC)"


def _waiting(column: str) -> str:
    return (
        f"(SELECT {column} FROM delivery d WHERE task = t.number AND pending ORDER BY number DESC)"
    )


_IS_THE_CALLERS = (
    """(@agent = 'operator' OR NOT t.by_guest AND coalesce(t.reviewer, @agent) = @agent)"""
)

_BEFORE_LANDING = f"""coalesce(CASE
    WHEN {landing("cause")} NOT NULL THEN {landing("notes")}
    WHEN d.untrusted AND {MUST_LAND} THEN 'It is a guest''s. It cannot land until the operator runs'
        || ' `tally task trust ' || t.number || ' --delivery-id ' || d.id || '`.'
    WHEN {CAPPED} AND (SELECT land_review FROM project WHERE key = t.project) = 'agent'
        THEN 'No agent reviews it, since a cap on spending has been reached.'
    WHEN {IS_EMPTY_HANDED} THEN 'It changes no file.'
    WHEN {landing("pull")} NOT NULL
        THEN 'Review and merge ' || json_extract({landing("pull")}, '$.url')
    WHEN {landing("changes_sha256")} NOT NULL THEN 'It has changed since it was approved.'
END || char(10), '')"""
_IS_LEFT_TO_AN_AGENT = f"""EXISTS (
    SELECT 1 FROM delivery d WHERE d.task = t.number AND d.fence = t.fence AND {AWAITS_AN_AGENT}
        AND (d.delivered_at > {LONG_AGO} OR {IS_IN_REVIEW})
)"""

JUDGEMENTS = (
    on_task(
        "question",
        held("question"),
        _question("text"),
        "tally task answer {task} TEXT",
        occasion=_question("number"),
        options=f"json({_question('options')})",
        since=_question("asked_at"),
    ),
    Source(
        f"""FROM gate g INDEXED BY gate_by_deadline
        WHERE g.status = 'pending' AND {GATE_STATUS} = 'pending'
            AND EXISTS (SELECT 1 {TASKS_OF_GATE} AND t.closed_at IS NULL)
            AND (@agent = g.requester OR @agent IN ({CONCERNED_BY_GATE}))""",
        "g.number",
        {
            "kind": "'gate'",
            "gate": "g.number",
            "task": f"(SELECT min(t.number) {TASKS_OF_GATE})",
            "project": f"(SELECT t.project {TASKS_OF_GATE})",
            "title": f"""'Gate ' || g.number || coalesce(
                (SELECT iif(t.untrusted, NULL, ', on ' || t.title) {TASKS_OF_GATE}), ''
            )""",
            "reason": "g.question",
            "since": "g.created_at",
            "until": "g.deadline_at",
        },
        ("tally gate show {gate}", "tally gate approve {gate}", "tally gate reject {gate}"),
    ),
    *(
        on_task(
            "review",
            f"{rows} AND {_IS_THE_CALLERS} AND NOT {_IS_LEFT_TO_AN_AGENT}",
            _waiting(f"{_BEFORE_LANDING} || coalesce(summary, 'Delivered by ' || agent || '.')"),
            *("tally task diff {task}", "tally task accept {task}"),
            "tally task reject {task} --notes TEXT",
            occasion=_waiting(f"d.number || coalesce({landing('cause')}, '')") + " || t.revision",
            since=_waiting("delivered_at"),
            untrusted=f"t.untrusted OR {_waiting('untrusted')}",
        )
        for rows in TO_REVIEW
    ),
    on_task(
        "proposal",
        """FROM task t INDEXED BY task_by_status WHERE t.status = 'draft' AND EXISTS (
            SELECT 1 FROM attempt INDEXED BY attempt_by_session WHERE session = t.author
        )""",
        "'Proposed by ' || t.author || '. ' || t.body",
        *("tally task show {task}", "tally task publish {task}", "tally task close {task}"),
        since="t.created_at",
    ),
    on_task(
        LESSON,
        """FROM entry e INDEXED BY entry_by_status CROSS JOIN lesson ON lesson.entry = e.number
        CROSS JOIN delivery d ON d.number = lesson.delivery CROSS JOIN task t ON t.number = d.task
        WHERE e.status = 'candidate'""",
        "e.text",
        *("tally memory confirm {entry}", "tally memory retire {entry}"),
        occasion="e.number",
        entry="e.number",
        since="e.created_at",
    ),
)
