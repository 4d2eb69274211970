"""SQL for a task and a delivery as callers see them."""

from functools import cache

from tallyboard.board.tasks.fields import READ
from tallyboard.board.tasks.landings import LANDING
from tallyboard.board.tasks.models import Task
from tallyboard.board.tasks.readiness import WAITING_FOR
from tallyboard.board.tasks.status import (
    ATTEMPTS,
    HELD,
    OUTDATED,
    PUBLIC,
    STANDING,
    STATUS,
    THIS_TASK,
    result_of,
)
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object

MAX_BLOCKERS_SHOWN = 100


def task_json(batch: ReadBatch) -> str:
    return _task_json(batch.by_guest)


def this_task(batch: ReadBatch) -> str:
    return f"json((SELECT {task_json(batch)} {THIS_TASK}))"


def answer_task(batch: ReadBatch) -> Answer[Task]:
    return Answer(Task, this_task(batch))


@cache
def _task_json(for_guest: bool) -> str:
    others = f"FROM edge e CROSS JOIN task o WHERE {PUBLIC.format(task='o') if for_guest else 1}"
    blockers = f"{others} AND e.waiter = t.number AND o.number = e.blocker"
    unaccepted = f"{blockers} AND o.status != 'accepted' AND t.blockers LIMIT {MAX_BLOCKERS_SHOWN}"
    task = json_object(
        "t",
        "id number author untrusted featured created_at closed_at revision",
        **READ,
        status=STATUS,
        ready=f"{STATUS} = 'open' AND reasons = '[]'",
        waiting_for="json(reasons)",
        attempts=ATTEMPTS,
        plan="NULL" if for_guest else "(SELECT plan FROM step WHERE task = t.number)",
        author_id="(SELECT id FROM agent WHERE name = t.author)",
        claimed_by=f"iif({HELD}, l.agent, NULL)",
        step="NULL" if for_guest else f"iif({HELD} AND l.supervised, l.progress, NULL)",
        lease_expires_at=f"iif({HELD}, l.expires_at, NULL)",
        blocked_by=json_array("o.id", unaccepted),
        depends_on=f"json((SELECT json_group_array(o.id) {blockers} AND e.kind = 'dependency'))",
        parent=f"""(
            SELECT o.id {others} AND e.blocker = t.number AND e.kind = 'child'
                AND o.number = e.waiter
        )""",
    )
    return f"json((SELECT {task} FROM (SELECT {WAITING_FOR} AS reasons)))"


DELIVERY = json_object(
    "d",
    """id agent url content_sha256 verify_mode notes untrusted delivered_at pending verdict
    verdict_by verdict_notes model fence summary branch base""",
    check="json(d.checked)",
    mended="iif(:role = 'guest', NULL, d.mended)",
    usage="json((SELECT usage FROM lease WHERE task = d.task AND fence = d.fence))",
    task_id="(SELECT id FROM task WHERE number = d.task)",
    commit="d.commit_id",
    standing=STANDING,
    landing=LANDING,
    outdated=OUTDATED,
    is_result=f"d.number IS (SELECT {result_of('o')} FROM task o WHERE o.number = d.task)",
)
QUESTION = json_object(
    "q",
    "id asker asked_at answer answered_by",
    task_id="(SELECT id FROM task WHERE number = q.task)",
    question="q.text",
    options="json(q.options)",
)
