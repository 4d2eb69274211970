"""Loading a backlog onto a board, a batch at a time."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tallyboard.board.tasks.fields import Review, Visibility
from tallyboard.board.tasks.importing import ImportedTask
from tallyboard.board.tasks.posting import PostTask
from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.fields import KIB, Result, to_json
from tallyboard.core.kernel.validation import validate
from tallyboard.tools.importers.backlog import Backlog, Issue, malformed
from tallyboard.tools.importers.limits import Prepared, fit
from tallyboard.tools.importers.ordering import in_order

BATCH_TASKS = 50
BATCH_BYTES = 512 * KIB
PART_CHARACTERS = 400 * KIB


@dataclass(frozen=True)
class Destination:
    project: str
    acceptance: str | None = None
    review: Review = "required"
    visibility: Visibility = "team"


class Report(Result):
    project: str
    created: int
    open: int
    drafts: int
    accepted: int
    closed: int
    existing: int
    """Issues that an earlier run brought. They are left as they are."""
    skipped: list[str]


def load(
    client: Client, backlog: Backlog, to: Destination, progress: Callable[[int], None]
) -> Report:
    """Everything is checked before the first write. `progress` gets each batch's size."""
    sample = {"title": "-", "draft": True, "project": to.project, "acceptance": to.acceptance}
    project = validate(PostTask, sample).project or to.project
    on_board = _on_board(client, backlog, project)
    counts: Counter[str] = Counter()
    for batch in _batches(_prepare(backlog, on_board, to.acceptance)):
        tasks: list[Any] = [one.task for one in batch]
        outcomes = client.import_tasks(
            project=project, review=to.review, visibility=to.visibility, tasks=tasks
        ).items
        counts.update(outcome.status if outcome.created else "existing" for outcome in outcomes)
        task_ids = {outcome.external_id: outcome.task_id for outcome in outcomes}
        for one in batch:
            if one.cut:  # On every run, in case the last one stopped just here.
                _attach_source(client, task_ids[one.issue.id], one)
        progress(len(batch))
    return Report(
        project=project,
        created=counts.total() - counts["existing"],
        drafts=counts["draft"],
        **{name: counts[name] for name in ("open", "accepted", "closed", "existing")},
        skipped=sorted(backlog.skipped, key=lambda what: int(what.split()[1].rstrip(":"))),
    )


def _on_board(client: Client, backlog: Backlog, project: str) -> dict[str, set[str]]:
    """What each of the project's tasks waits for. Links to them hold, even from another file."""
    try:
        tasks = list(client.each(client.list_tasks, project=project, status="all", limit=500))
    except TallyError as error:
        if error.details.get("field") != "project":
            raise
        return {}
    for task in tasks:
        issue = backlog.issues.get(task.external_id or "")
        if issue and issue.repo and task.repo and issue.repo.lower() != task.repo.lower():
            raise malformed(
                issue.line,
                f"the project has an issue {issue.id} from {task.repo}. Use another --project",
            )
    names = {task.id: task.external_id or task.id for task in tasks}
    graph = {names[task.id]: {names.get(each, each) for each in task.depends_on} for task in tasks}
    for task in tasks:
        if task.parent in names:
            graph[names[task.parent]].add(names[task.id])
    return graph


def _prepare(
    backlog: Backlog, on_board: dict[str, set[str]], acceptance: str | None
) -> list[Prepared]:
    ordered = in_order(backlog, on_board)
    children = defaultdict(list)
    for issue in ordered:
        for parent in issue.parents:
            children[parent].append(issue.id)
    prepared = [fit(issue, children[issue.id], acceptance) for issue in ordered]
    for one in prepared:
        issue = one.issue
        try:
            validate(ImportedTask, one.task)
        except TallyError as error:
            raise malformed(issue.line, error.message) from None
        if one.cut:
            cut = ", ".join(one.cut)
            backlog.skip(issue.line, f"part of {issue.id}'s {cut}; the whole is in its artifacts")
        for what in _not_applied(issue, on_board):
            backlog.skip(issue.line, f"{issue.id}'s new {what}, as its task is there already")
        if issue.state == "parked" and issue.id not in on_board:
            backlog.skip(issue.line, f"opening {issue.id}, which is deferred: it is a draft")
    return prepared


def _not_applied(issue: Issue, on_board: dict[str, set[str]]) -> Iterator[str]:
    """The links that the file has gained since the issue was imported."""
    if issue.id in on_board:
        yield from (f"dependency {x}" for x in issue.depends_on if x not in on_board[issue.id])
        yield from (
            f"parent {x}" for x in issue.parents if issue.id not in on_board.get(x, [issue.id])
        )


def _batches(prepared: list[Prepared]) -> Iterator[list[Prepared]]:
    batch: list[Prepared] = []
    total = 0
    for one in prepared:
        size = len(to_json(one.task).encode())
        if batch and (len(batch) == BATCH_TASKS or total + size > BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(one)
        total += size
    if batch:
        yield batch


def _attach_source(client: Client, task_id: str, one: Prepared) -> None:
    text = json.dumps(one.issue.source)
    starts = range(0, len(text), PART_CHARACTERS)
    for number, start in enumerate(starts, 1):
        name = "source.json" if len(starts) == 1 else f"source.json.{number:03}"
        client.put_artifact(content=text[start : start + PART_CHARACTERS], name=name, task=task_id)
