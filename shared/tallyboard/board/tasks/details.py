"""One task with its history."""

from typing import Literal

from pydantic import Field

from tallyboard.board.tasks.access import find_task
from tallyboard.board.tasks.models import Delivery, OneTask, Question, Task
from tallyboard.board.tasks.status import LAPSED, PROGRESS
from tallyboard.board.tasks.view import DELIVERY, QUESTION, this_task
from tallyboard.core.kernel.batches import Answer, ReadBatch, json_array, json_object
from tallyboard.core.kernel.fields import Result
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation

MAX_SHOWN = 20


class PastLease(Result):
    fence: int
    agent: str
    state: Literal["live", "expired", "released", "failed", "delivered", "handed_off", "ended"]
    claimed_at: int
    expires_at: int
    progress: str | None
    notes: str | None
    untrusted: bool
    excuse: str | None = None
    """Why it cost the task no attempt, though it did not succeed."""


class Attachment(Result):
    sha256: str
    size: int
    name: str | None
    agent: str


class TaskDetails(Result):
    task: Task
    deliveries: list[Delivery]
    leases: list[PastLease]
    artifacts: list[Attachment]
    questions: list[Question] = Field(default_factory=list)
    """Members see the last 20."""


def _latest(table: str, order: str) -> str:
    return f"""FROM (
        SELECT * FROM {table} WHERE task = @task ORDER BY {order} DESC LIMIT {MAX_SHOWN}
    )"""


DELIVERIES = json_array(DELIVERY, f"{_latest('delivery', 'number')} d ORDER BY number")
LEASES = json_array(
    json_object(
        "l",
        "fence agent claimed_at expires_at notes excuse",
        progress=PROGRESS,
        state=f"iif(l.state = 'live' AND {LAPSED}, 'expired', l.state)",
        untrusted="l.by_guest",
    ),
    f"{_latest('lease', 'fence')} l ORDER BY fence",
)
QUESTIONS = json_array(QUESTION, f"{_latest('question', 'number')} q ORDER BY number")
ARTIFACTS = json_array(
    json_object(
        "a",
        "sha256 name agent",
        size="(SELECT length(content) FROM artifact WHERE sha256 = a.sha256)",
    ),
    "FROM attachment a WHERE a.task = @task ORDER BY a.name NULLS LAST LIMIT 100",
)


def answer_details(batch: ReadBatch) -> Answer[TaskDetails]:
    sql = json_object(
        task=this_task(batch),
        deliveries=DELIVERIES,
        leases=LEASES,
        artifacts=ARTIFACTS,
        questions="json_array()" if batch.by_guest else QUESTIONS,
    )
    return Answer(TaskDetails, sql)


@operation("GET /v1/tasks/{task}", role=Role.GUEST)
def get_task(batch: ReadBatch, request: OneTask) -> Answer[TaskDetails]:
    """Read a task with its artifacts, and its last 20 deliveries and leases, oldest first."""
    find_task(batch, request.task)
    return answer_details(batch)
