"""Adding up what attempts have spent."""

from tallyboard.board.projects.keys import PROJECT_KEY, project_exists
from tallyboard.board.tasks.access import find_task
from tallyboard.board.tasks.models import Usage
from tallyboard.board.tasks.spending import CAPS, TOKENS, Caps
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import Key, Reference, Request, Result, Time
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation

MAX_ROWS = 100


class GetUsage(Request):
    project: Key | None = None
    task: Reference | None = None
    since: Time = 0
    """An attempt counts as of its last report."""


class UsageTotal(Usage):
    """A sum is of the attempts that reported it, and is null if none did."""

    name: str | None = None
    """The project, agent, model, task's number or day, in UTC."""
    attempts: int
    """Reviews are among them."""
    without_tokens: int
    without_cost: int
    title: str | None = None
    """A task's, unless a stranger wrote it."""


class UsageReport(Result):
    """Each list has at most 100: the latest days, and of the others, those that spent most."""

    total: UsageTotal
    by_project: list[UsageTotal]
    by_agent: list[UsageTotal]
    by_model: list[UsageTotal]
    by_task: list[UsageTotal]
    by_day: list[UsageTotal]
    caps: list[Caps]


SUMS = {
    # An integer's sum can overflow, and a real's cannot.
    "input_tokens": "CAST(sum(input_tokens * 1.0) AS INTEGER)",
    "output_tokens": "CAST(sum(output_tokens * 1.0) AS INTEGER)",
    "cost_usd": "round(sum(cost_usd), 6)",
}
_COUNTS = {
    "attempts": "count(*)",
    "without_tokens": "count(*) - count(coalesce(input_tokens, output_tokens))",
    "without_cost": "count(*) - count(cost_usd)",
}
_GROUPS = {
    "by_project": "project",
    "by_agent": "agent",
    "by_model": "model",
    "by_task": "CAST(task AS TEXT)",
    "by_day": "date(at, 'unixepoch')",
}


@operation("GET /v1/usage", role=Role.MEMBER)
def get_usage(batch: ReadBatch, request: GetUsage) -> Answer[UsageReport]:
    """Total the tokens and money that attempts reported, by project, agent, model, task and day."""
    batch.bind(project=request.project, since=request.since)
    in_project, on_task = "true", "true"
    if request.project:
        batch.require(project_exists("NOT_FOUND"))
        in_project = f"project = {PROJECT_KEY}"
    if request.task is not None:
        find_task(batch, request.task)
        on_task = "task = @task"
    rows = f"FROM attempt WHERE at >= :since AND {in_project} AND {on_task}"

    def grouped(field: str, name: str) -> str:
        order = f"{name} DESC" if field == "by_day" else "total(cost_usd) DESC"
        source = f"{rows} GROUP BY {name} ORDER BY {order}, total({TOKENS}) DESC LIMIT {MAX_ROWS}"
        title = "(SELECT title FROM task WHERE number = attempt.task AND NOT untrusted)"
        about = {"name": name, "title": title if field == "by_task" else "NULL"}
        return json_array(json_object(**about, **SUMS, **_COUNTS), source)

    is_set = "coalesce(max_cost, max_tokens, max_task_cost) NOT NULL"
    report = json_object(
        total=f"json((SELECT {json_object(**SUMS, **_COUNTS)} {rows}))",
        caps=json_array(CAPS, f"FROM cap c WHERE {is_set} AND {in_project} LIMIT {MAX_ROWS}"),
        **{field: grouped(field, name) for field, name in _GROUPS.items()},
    )
    return Answer(UsageReport, report)
