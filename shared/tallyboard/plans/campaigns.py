"""Campaigns: a plan that spans projects, and that can be declared again as it changes."""

import hashlib
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from tallyboard.errors import TallyError
from tallyboard.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.kernel.fields import (
    PLAIN,
    Body,
    Key,
    Line,
    Notes,
    Request,
    Title,
    Word,
    to_json,
    trimmed,
)
from tallyboard.kernel.identity import Role
from tallyboard.kernel.operation import operation
from tallyboard.plans import graphs, steps
from tallyboard.plans.creating import Planned, answer_planned
from tallyboard.plans.reading import Plan, answer_plan
from tallyboard.plans.steps import DECLARED, DEPENDENCY_IDS, MAX_TASKS, THIS_PLAN, WANTED_EDGES
from tallyboard.projects.projects import use_project
from tallyboard.store.guards import finds_none, refuse
from tallyboard.tasks.attempts import STATE, end_leases, start_over
from tallyboard.tasks.holds import ask_again, end_lapsed_gates, ungated
from tallyboard.tasks.models import Review
from tallyboard.tasks.posting import MARKS
from tallyboard.tasks.queue import PLAN_ID
from tallyboard.tasks.view import LAPSED

EXTERNAL = "external:"
TEXTS = ("title", "body", "acceptance", "lane")
CARRIED_OUT = "the instruction is carried out."
MAX_PROJECTS = 100


def _not_a_number(campaign_id: str) -> str:
    if campaign_id.isdecimal() or campaign_id.startswith("pln_"):
        raise ValueError("could be taken for a plan's number or id; choose a name")
    return campaign_id


Priority = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]
Reported = Literal["pending", "in_progress", "blocked", "failed", "done"]


class Feature(Request):
    feature_id: Word
    title: Title
    agent: Word | None = None
    """A lane."""
    instruction: Body
    priority: Priority = 0
    depends_on: Annotated[list[Line], Field(max_length=500)] = Field(default_factory=list)
    """`project_id/feature_id`, or a feature's id alone if it is this project's or is unique."""
    done_when: Annotated[str, trimmed(0, 9000), PLAIN] | None = None


class CampaignProject(Request):
    project_id: Key
    owner: Word | None = None
    """`external:NAME` if its features are done elsewhere."""
    priority: Priority = 0
    """Higher runs first. A feature's own priority orders those whose projects tie."""
    features: Annotated[list[Feature], Field(max_length=MAX_TASKS)]


class DeclareCampaign(Request):
    campaign_id: Annotated[Key, AfterValidator(_not_a_number)]
    title: Title
    projects: Annotated[list[CampaignProject], Field(min_length=1, max_length=MAX_PROJECTS)]
    review: Review = "auto"
    """For the features that are new."""


class Report(Request):
    project_id: Key
    feature_id: Word
    status: Reported
    notes: Notes | None = None


class IngestStatus(steps.OnePlan):
    reports: Annotated[list[Report], Field(min_length=1, max_length=MAX_TASKS)]


def _steps(request: DeclareCampaign) -> tuple[list[dict[str, Any]], list[list[str]]]:
    features = [(project, each) for project in request.projects for each in project.features]
    if not 0 < len(features) <= MAX_TASKS:
        raise TallyError("INVALID_BODY", f"A campaign has 1 to {MAX_TASKS:,} features.")
    features.sort(key=lambda pair: (-pair[0].priority, -pair[1].priority))
    keys = [f"{project.project_id}/{each.feature_id}" for project, each in features]
    by_id: dict[str, list[str]] = {}
    for key, (_, each) in zip(keys, features, strict=True):
        by_id.setdefault(each.feature_id, []).append(key)

    def resolve(project: str, name: str) -> str:
        found = by_id.get(name, [])
        if f"{project}/{name}" in found:
            return f"{project}/{name}"
        if len(found) > 1:
            raise TallyError(
                "INVALID_BODY", f"`{name}` could be {' or '.join(found[:5])}. Say which."
            )
        project, slash, feature = name.partition("/")
        return found[0] if found else project.lower() + slash + feature

    graph = graphs.checked(
        (key, [resolve(project.project_id, name) for name in each.depends_on])
        for key, (project, each) in zip(keys, features, strict=True)
    )
    declared = [
        {
            "key": key,
            "title": each.title,
            "body": each.instruction,
            "acceptance": f"This is done when: {each.done_when or CARRIED_OUT}",
            "lane": each.agent,
            "project": project.project_id,
            "owner": project.owner if (project.owner or "").lower().startswith(EXTERNAL) else None,
            "review": request.review,
            "waits_for": graph[key],
            "order_only": [],
            "role": "work",
            "rank": rank,
        }
        for rank, (key, (project, each)) in enumerate(zip(keys, features, strict=True))
    ]
    for step in declared:
        step["declared"] = hashlib.sha256(to_json([step[x] for x in TEXTS]).encode()).hexdigest()
    return declared, graphs.waves(graph)


IN_PLAN = f"SELECT task FROM step WHERE plan = {PLAN_ID}"
_DIFFERS = " OR ".join(f"t.{name} IS NOT n.value ->> '{name}'" for name in TEXTS)
# Text that was edited on the board stays until the declaration's own changes.
REWORDED = f"""
    SELECT t.number FROM {DECLARED} CROSS JOIN task t ON t.number = s.task
    WHERE t.status != 'accepted' AND s.declared != n.value ->> 'declared' AND ({_DIFFERS})
"""
EDGES = f"""
    SELECT waiter, blocker FROM edge
    WHERE kind = 'dependency' AND waiter IN (SELECT s.task FROM {DECLARED})
        AND blocker IN ({IN_PLAN})
"""
RELINKED = f"""
    SELECT waiter FROM ({EDGES} EXCEPT {WANTED_EDGES})
    UNION SELECT waiter FROM ({WANTED_EDGES} EXCEPT {EDGES})
"""
# The declaration has no cycle, but one can close through a task that is outside it.
ACYCLIC = finds_none(
    f"""
    WITH RECURSIVE reached (start, number) AS (
        SELECT waiter, blocker FROM edge WHERE waiter IN ({IN_PLAN}) AND blocker NOT IN ({IN_PLAN})
        UNION
        SELECT start, e.blocker FROM reached CROSS JOIN edge e ON e.waiter = reached.number
    )
    SELECT start FROM reached WHERE start = number
    """,
    refuse("CYCLE", "Task {detail} would wait for itself, through a task outside the campaign."),
)
DROPPED = f"{IN_PLAN} EXCEPT SELECT s.task FROM {DECLARED}"


def _chosen(batch: WriteBatch, tasks: str) -> str:
    """Note `tasks` now, for the statements that go on to change what picked them."""
    batch.run(f"UPDATE op SET chosen = (SELECT json_group_array(number) FROM task t WHERE {tasks})")
    return "SELECT value FROM json_each(@chosen)"


def _move(batch: WriteBatch, tasks: str, kind: str, status: str, **more: str) -> None:
    """Give the tasks `t` that match `tasks` a status. Any lease on them ends."""
    chosen = _chosen(batch, tasks)
    end_leases(batch, f"l.task IN ({chosen}) AND {LAPSED}", "expired")
    end_leases(batch, f"l.task IN ({chosen})", "ended", "The campaign changed.")
    batch.run(f"UPDATE delivery SET pending = false WHERE task IN ({chosen}) AND pending")
    batch.run(f"""
        UPDATE task SET status = '{status}',
            closed_at = {"@now" if status in ("closed", "accepted") else "NULL"},
            accepted_at = {"@now" if status == "accepted" else "NULL"}
        WHERE number IN ({chosen})
    """)
    body = json_object("t", STATE, **more)
    batch.record(kind, "t.id", body, f"FROM task t WHERE t.number IN ({chosen})")


def _update_steps(batch: WriteBatch) -> None:
    """Bring the tasks that the plan had into line with the declaration."""
    chosen = _chosen(batch, f"t.number IN ({REWORDED} UNION {RELINKED})")
    ask_again(batch, REWORDED)
    start_over(batch, REWORDED)
    changes = ", ".join(f"{name} = n.value ->> '{name}'" for name in TEXTS)
    batch.run(f"""
        UPDATE task SET {changes}, featured = false FROM {DECLARED}
        WHERE task.number = s.task AND s.task IN ({REWORDED})
    """)
    batch.run(f"""
        INSERT OR IGNORE INTO edge (waiter, kind, blocker)
        SELECT waiter, 'dependency', blocker FROM ({WANTED_EDGES})
    """)
    batch.run(f"""
        DELETE FROM edge
        WHERE kind = 'dependency' AND (waiter, blocker) IN ({EDGES} EXCEPT {WANTED_EDGES})
    """)
    batch.require(ACYCLIC)
    body = json_object("t", " ".join(TEXTS), featured=MARKS["featured"], depends_on=DEPENDENCY_IDS)
    batch.record("task.edited", "t.id", body, f"FROM task t WHERE t.number IN ({chosen})")

    # A step is `dropped` while it is left out, so that one that someone closed stays closed.
    was = f"SELECT s.task FROM {DECLARED} WHERE n.value ->> 'owner' IS {{}} AND ({{}})"
    to_run = was.format("NULL", "s.owner NOT NULL OR s.reported = 'dropped'")
    to_await = was.format("NOT NULL", "s.owner IS NULL OR s.reported = 'dropped'")
    unfinished = "t.status != 'accepted'"
    _move(batch, f"t.number IN ({to_run}) AND {unfinished}", "task.reopened", "open")
    _move(batch, f"t.number IN ({to_await}) AND {unfinished}", "task.edited", "draft")
    _move(batch, f"t.number IN ({DROPPED}) AND t.closed_at IS NULL", "task.closed", "closed")
    batch.run(f"UPDATE step SET reported = 'dropped' WHERE task IN ({chosen})")
    batch.run(f"""
        UPDATE step SET rank = n.value ->> 'rank', owner = n.value ->> 'owner',
            reported = nullif(step.reported, 'dropped'), declared = n.value ->> 'declared'
        FROM json_each(:steps) n WHERE step.plan = {PLAN_ID} AND step.key = n.value ->> 'key'
    """)


@operation("POST /v1/campaigns", role=Role.MEMBER)
def declare_campaign(batch: WriteBatch, request: DeclareCampaign) -> Answer[Planned]:
    """Create a campaign, or bring it up to date. Each feature is a task, keyed `project/feature`.

    Accepted features keep their text and results. An unfinished one that is left out is closed.
    """
    declared, waves = _steps(request)
    for project in request.projects:
        use_project(batch, project.project_id)
    steps.insert_plan(batch, "campaign", request.title, None, None, campaign_id=request.campaign_id)
    retitled = f"UPDATE plan SET title = :title WHERE id = {PLAN_ID} AND title != :title"
    batch.run(retitled, title=request.title)
    batch.record("plan.edited", "p.id", json_object("p", "title"), f"{THIS_PLAN} AND changes()")
    steps.add_steps(batch, declared)
    _update_steps(batch)
    return answer_planned(batch, waves)


def accept_reported(batch: WriteBatch, tasks: str) -> None:
    """Accept those of `tasks` that are reported done, and that no gate holds."""
    done = f"SELECT task FROM step WHERE task IN ({tasks}) AND reported = 'done'"
    which = f"t.number IN ({done}) AND t.closed_at IS NULL AND {ungated()}"
    _move(batch, which, "task.accepted", "accepted", by="'report'")


IS_EXTERNAL = finds_none(
    f"""SELECT n.value ->> 'key' FROM json_each(:steps) n
    LEFT JOIN step s ON s.plan = {PLAN_ID} AND s.key = n.value ->> 'key'
    WHERE s.owner IS NULL OR s.reported = 'dropped'""",
    refuse("INVALID_BODY", "`{detail}` is not a feature of an external owner in this campaign."),
)


@operation("POST /v1/plans/{plan}/reports", role=Role.MEMBER)
def ingest_status(batch: WriteBatch, request: IngestStatus) -> Answer[Plan]:
    """Record what external owners say of their features. `done` frees those that wait for one."""
    latest = {f"{each.project_id}/{each.feature_id}": each for each in request.reports}
    reports = [{"key": key, "status": x.status, "notes": x.notes} for key, x in latest.items()]
    steps.find_plan(batch, request.plan)
    batch.bind(steps=to_json(reports))
    batch.require(IS_EXTERNAL)
    end_lapsed_gates(batch)
    body = json_object(reported="n.value ->> 'status'", notes="n.value ->> 'notes'")
    batch.record("task.reported", "t.id", body, f"FROM {DECLARED} JOIN task t ON t.number = s.task")
    batch.run(f"""
        UPDATE step SET reported = n.value ->> 'status'
        FROM json_each(:steps) n WHERE step.plan = {PLAN_ID} AND step.key = n.value ->> 'key'
    """)
    named = f"SELECT s.task FROM {DECLARED}"
    accept_reported(batch, named)
    withdrawn = f"t.number IN ({named} WHERE s.reported != 'done') AND t.status = 'accepted'"
    _move(batch, withdrawn, "task.edited", "draft")
    return answer_plan()
