"""What waits for a person. It is worked out when reading, so an item goes once it is dealt with."""

from typing import Any, NamedTuple

from pydantic import Field

from tallyboard.board.landing.lander import DUTY
from tallyboard.board.projects.keys import PROJECT_KEY
from tallyboard.board.tasks.approvals import IS_EMPTY_HANDED, MAX_RETURNS
from tallyboard.board.tasks.holds import GATE_STATUS, ITS_OVERSPENT_TASKS, MAX_FREE_TRIES, TASK_COST
from tallyboard.board.tasks.queueing import (
    AWAITS_A_LANDER,
    AWAITS_AN_AGENT,
    DELIVERED_TO_LAND,
    IS_IN_REVIEW,
    MUST_LAND,
    landing,
)
from tallyboard.board.tasks.spending import IN_THE_LAST_DAY, TOKENS
from tallyboard.board.tasks.status import LAPSED_LEASES, STATUS, TO_REVIEW
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import Key, Request, Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation

MAX_OF_A_KIND = 100
MAX_REASON = 1000
UNATTENDED_SECONDS = 600


class ListNeeds(Request):
    project: Key | None = None


class Need(Result):
    kind: str
    """Such as `paused`, `stuck`, `cap`, `question`, `gate`, `review`, `failed` or `proposal`."""
    task: int | None = None
    gate: int | None = None
    project: str | None = None
    title: str
    reason: str
    options: list[str] = Field(default_factory=list)
    actions: list[str]
    """Commands that deal with it."""
    since: int | None = None
    until: int | None = None
    """When it will be tried again, or decided, without a person."""
    untrusted: bool = False


class Needs(Result):
    items: list[Need]
    more: bool
    """Some kind has more than the 100 that are listed."""


class Source(NamedTuple):
    rows: str
    """A FROM clause that ends in a condition."""
    fields: dict[str, str]
    actions: tuple[str, ...]
    """They can name any field, as `{task}`."""


def _on_task(kind: str, rows: str, reason: str, *actions: str, **more: str) -> Source:
    about = {"task": "t.number", "project": "t.project", "title": "t.title"}
    fields = {"kind": f"'{kind}'", "reason": reason, "untrusted": "t.untrusted"}
    return Source(rows, about | fields | more, actions)


def _last_lease(column: str) -> str:
    return f"(SELECT {column} FROM lease WHERE task = t.number AND fence = t.fence)"


def _held(why: str) -> str:
    return f"FROM task t INDEXED BY task_held WHERE t.held = '{why}' AND t.closed_at IS NULL"


def _question(column: str) -> str:
    return f"(SELECT {column} FROM question WHERE task = t.number ORDER BY number DESC)"


def _waiting(column: str) -> str:
    return (
        f"(SELECT {column} FROM delivery d WHERE task = t.number AND pending ORDER BY number DESC)"
    )


_WHY_IT_FAILED = f"""coalesce(
    (SELECT 'Rejected: ' || verdict_notes FROM delivery WHERE task = t.number AND fence = t.fence),
    {_last_lease("iif(by_guest, NULL, notes)")}, 'Its last lease ran out.'
)"""
_GATED_TASK = "FROM gated x CROSS JOIN task t ON t.number = x.task WHERE x.gate = g.number"
_IS_THE_CALLERS = (
    """(@agent = 'operator' OR NOT t.by_guest AND coalesce(t.reviewer, @agent) = @agent)"""
)

_BEFORE_LANDING = f"""coalesce(CASE
    WHEN {landing("cause")} NOT NULL THEN {landing("notes")}
    WHEN d.untrusted AND {MUST_LAND} THEN 'It is a guest''s. It cannot land until the operator runs'
        || ' `tally task trust ' || t.number || ' --delivery-id ' || d.id || '`.'
    WHEN {IS_EMPTY_HANDED} THEN 'It changes no file.'
    WHEN {landing("changes_sha256")} NOT NULL THEN 'It has changed since it was approved.'
END || char(10), '')"""
_QUEUED_AT = """coalesce(
    (SELECT max(approved_at) FROM approval WHERE delivery = d.number), d.delivered_at
)"""
_LONG_AGO = f"@now - {UNATTENDED_SECONDS}"
_IS_LEFT_TO_AN_AGENT = f"""EXISTS (
    SELECT 1 FROM delivery d WHERE d.task = t.number AND d.fence = t.fence AND {AWAITS_AN_AGENT}
        AND (d.delivered_at > {_LONG_AGO} OR {IS_IN_REVIEW})
)"""
_WHICH_CAP = f"""(
    SELECT 'In 24 hours its agents have spent ' || iif(
        total({TOKENS}) >= c.max_tokens,
        printf('%,d tokens, and `max_tokens` is %,d.', total({TOKENS}), c.max_tokens),
        printf('$%.2f, and `max_cost` is $%.2f.', total(cost_usd), c.max_cost)
    ) || ' Wait, or raise it in tally.toml on the base.' {IN_THE_LAST_DAY}
)"""

SOURCES = (
    Source(
        "FROM cap c WHERE c.until > @now",
        {
            "kind": "'cap'",
            "project": "c.project",
            "title": "c.project || ' is at its cap'",
            "reason": _WHICH_CAP,
            "until": "c.until",
        },
        ("tally usage --project {project}",),
    ),
    _on_task(
        "cap",
        f"FROM cap c CROSS JOIN {ITS_OVERSPENT_TASKS}",
        f"""printf(
            'It has cost $%.2f, and `max_task_cost` is $%.2f. Resuming allows as much again.',
            {TASK_COST}, c.max_task_cost
        )""",
        *("tally task logs {task}", "tally task close {task}", "tally resume {task}"),
        since=_last_lease("ended_at"),
    ),
    Source(
        "FROM project p WHERE p.paused_at NOT NULL",
        {
            "kind": "'paused'",
            "project": "p.key",
            "title": "p.key || ' is paused'",
            "reason": "'Paused by ' || p.paused_by || coalesce(': ' || p.pause_notes, '.')",
            "since": "p.paused_at",
        },
        ("tally resume --project {project}",),
    ),
    Source(
        """FROM trouble r WHERE r.expires_at > @now
            AND coalesce((SELECT status = 'delivered' FROM task WHERE number = r.task), true)""",
        {name: f"r.{name}" for name in ("kind", "task", "reason", "since", "until")}
        | {"project": "nullif(r.project, '')", "title": "r.name"},
        ("tally needs --dismiss {title}",),
    ),
    Source(
        f"""FROM project p INDEXED BY project_landing WHERE p.lands_on NOT NULL AND NOT EXISTS (
            SELECT 1 FROM duty
            WHERE project = p.key AND name = '{DUTY}' AND expires_at > {_LONG_AGO}
        ) AND EXISTS (
            SELECT 1 {DELIVERED_TO_LAND} AND j.key = p.key AND {AWAITS_A_LANDER}
                AND {_QUEUED_AT} < {_LONG_AGO}
        )""",
        {
            "kind": "'stuck'",
            "project": "p.key",
            "title": "'Nothing is landing ' || p.key",
            "reason": "'Approved work waits for ' || p.lands_on || ', and no lander is running.'",
        },
        ("tally up", "tally land --until-empty"),
    ),
    _on_task(
        "question",
        _held("question"),
        _question("text"),
        "tally task answer {task} TEXT",
        options=f"json({_question('options')})",
        since=_question("asked_at"),
    ),
    Source(
        f"""FROM gate g INDEXED BY gate_by_deadline
        WHERE g.status = 'pending' AND {GATE_STATUS} = 'pending'
            AND EXISTS (SELECT 1 {_GATED_TASK} AND t.closed_at IS NULL)""",
        {
            "kind": "'gate'",
            "gate": "g.number",
            "task": f"(SELECT min(t.number) {_GATED_TASK})",
            "project": f"(SELECT t.project {_GATED_TASK})",
            "title": "'Gate ' || g.number",
            "reason": "g.question",
            "since": "g.created_at",
            "until": "g.deadline_at",
        },
        ("tally gate show {gate}", "tally gate approve {gate}", "tally gate reject {gate}"),
    ),
    *(
        _on_task(
            "review",
            f"{rows} AND {_IS_THE_CALLERS} AND NOT {_IS_LEFT_TO_AN_AGENT}",
            _waiting(f"{_BEFORE_LANDING} || coalesce(summary, 'Delivered by ' || agent || '.')"),
            *("tally task diff {task}", "tally task accept {task}"),
            "tally task reject {task} --notes TEXT",
            since=_waiting("delivered_at"),
            untrusted=f"t.untrusted OR {_waiting('untrusted')}",
        )
        for rows in TO_REVIEW
    ),
    _on_task(
        "paused",
        _held("stopped"),
        "'It was stopped.'",
        "tally resume {task}",
        since=_last_lease("ended_at"),
    ),
    _on_task(
        "stuck",
        _held("returns"),
        f"""'It could not land, {MAX_RETURNS} times. ' || coalesce((
            SELECT {landing("notes")} FROM delivery d WHERE task = t.number ORDER BY number DESC
        ), '')""",
        *("tally task show {task}", "tally resume {task}", "tally task close {task}"),
        since=_last_lease("ended_at"),
    ),
    _on_task(
        "stuck",
        f"""FROM excused e CROSS JOIN task t ON t.number = e.task
        WHERE e.tries >= {MAX_FREE_TRIES} AND t.status = 'open'""",
        f"e.tries || ' tries came to nothing. ' || coalesce({_last_lease('notes')}, '')",
        *("tally task logs {task}", "tally resume {task}"),
        since=_last_lease("ended_at"),
    ),
    *(
        _on_task(
            "failed",
            rows,
            _WHY_IT_FAILED,
            *("tally task logs {task}", "tally task reopen {task}", "tally task close {task}"),
            since=_last_lease("coalesce(ended_at, expires_at)"),
        )
        for rows in (
            "FROM task t INDEXED BY task_by_status WHERE t.status = 'failed'",
            f"{LAPSED_LEASES} AND {STATUS} = 'failed'",
        )
    ),
    _on_task(
        "proposal",
        """FROM task t INDEXED BY task_by_status WHERE t.status = 'draft' AND EXISTS (
            SELECT 1 FROM attempt INDEXED BY attempt_by_session WHERE session = t.author
        )""",
        "'Proposed by ' || t.author || '. ' || t.body",
        *("tally task show {task}", "tally task publish {task}", "tally task close {task}"),
        since="t.created_at",
    ),
)


def _items(source: Source) -> str:
    fields = source.fields | {"reason": f"substr({source.fields['reason']}, 1, {MAX_REASON})"}
    within = f"(:project IS NULL OR {fields['project']} = {PROJECT_KEY})"
    return json_array(
        json_object(**fields), f"{source.rows} AND {within} LIMIT {MAX_OF_A_KIND + 1}"
    )


@operation("GET /v1/needs", role=Role.MEMBER)
def list_needs(batch: ReadBatch, request: ListNeeds) -> Answer[Needs]:
    """List what has stopped and waits for a person, each with its reason and what to do."""
    batch.bind(project=request.project)

    def finish(found: list[list[dict[str, Any]]]) -> dict[str, Any]:
        items = [
            item | {"actions": [action.format_map(item) for action in source.actions]}
            for source, its_items in zip(SOURCES, found, strict=True)
            for item in its_items[:MAX_OF_A_KIND]
        ]
        return {"items": items, "more": any(len(each) > MAX_OF_A_KIND for each in found)}

    return Answer(Needs, f"json_array({', '.join(map(_items, SOURCES))})", finish)
