"""Accepting and rejecting."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from tallyboard.board.tasks import graph, guests
from tallyboard.board.tasks.access import find_own_task, rule
from tallyboard.board.tasks.attempts import STATE, after_failure, end_lapsed_lease, end_leases
from tallyboard.board.tasks.holds import end_lapsed_gates, no_gate_holds
from tallyboard.board.tasks.models import OneTask, Task
from tallyboard.board.tasks.view import answer_task
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_bool, json_object
from tallyboard.core.kernel.fields import Notes, Word
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.operation import operation
from tallyboard.core.store.guards import Guard, refuse


class AcceptTask(OneTask):
    notes: Notes | None = None
    delivery_id: Word | None = None
    """The delivery that was reviewed. The default is the one that waits for a verdict."""


class RejectTask(OneTask):
    notes: Annotated[Notes, StringConstraints(min_length=1)]
    """Why, for the deliverer and the next attempt."""
    delivery_id: Word | None = None


JOIN_DELIVERY = "LEFT JOIN delivery d ON d.number = @delivery"
WITH_DELIVERY = f"FROM task t {JOIN_DELIVERY} WHERE t.number = @task"
_PENDING = "FROM delivery WHERE task = @task AND pending"

IS_REVIEWER = rule(
    "coalesce(t.reviewer, @agent) = @agent",
    refuse("NOT_YOURS", "Only {detail} or the operator gives the verdict on task {task}."),
    "t.reviewer",
)
IS_NOT_OWN_WORK = rule(
    """t.author = @agent
    OR coalesce((SELECT agent FROM delivery WHERE number = @delivery), l.agent) IS NOT @agent""",
    refuse("FORBIDDEN", "You cannot accept your own work on another's task. Ask a member to."),
)
DELIVERY_EXISTS = Guard(
    "@delivery IS NOT NULL",
    refuse("NOT_FOUND", "Task {task} has no delivery {delivery_id}. GET the task to see them."),
)
HAS_NO_VERDICT = Guard(
    "d.verdict IS NULL",
    refuse("CONFLICT", "That delivery was already {detail}."),
    "d.verdict",
    JOIN_DELIVERY,
)
IS_PENDING = Guard(
    "d.pending",
    refuse("CONFLICT", "That delivery came before the task was closed or accepted."),
    joins=JOIN_DELIVERY,
)
IS_UNFINISHED = rule(
    "t.closed_at IS NULL", refuse("CONFLICT", "Task {task} is already {detail}. Reopen it first.")
)
HAS_A_DELIVERY = rule(
    "@delivery IS NOT NULL",
    refuse("CONFLICT", "Task {task} is {detail} and has no delivery to reject."),
)
_SAY_WHICH = refuse("CONFLICT", "Task {task} has several deliveries. Name one in `delivery_id`.")
ONE_RESULT = Guard(f"(SELECT count(DISTINCT content_sha256) {_PENDING}) <= 1", _SAY_WHICH)
ONE_DELIVERY = Guard(f"(SELECT count(*) {_PENDING}) <= 1", _SAY_WHICH)
UNGATED = no_gate_holds("CONFLICT")


def _find_delivery(batch: WriteBatch, request: AcceptTask | RejectTask) -> None:
    """Check that the caller may give the verdict, and make the delivery `@delivery`."""
    find_own_task(batch, request.task)
    if not batch.by_operator:
        batch.require(IS_REVIEWER)
    batch.bind(delivery_id=request.delivery_id)
    if request.delivery_id:
        named = "SELECT number FROM delivery WHERE id = :delivery_id AND task = @task"
        batch.run(f"UPDATE op SET delivery = ({named})")
        batch.require(DELIVERY_EXISTS, HAS_NO_VERDICT)
    else:
        batch.run(f"UPDATE op SET delivery = (SELECT min(number) {_PENDING})")


def accept(
    batch: WriteBatch, by: Literal["review", "auto"], only_if: str, notes: str | None = None
) -> None:
    """Accept this task, and `@delivery` if there is one, provided `only_if` holds of `t`."""
    body = json_object(
        status="'accepted'",
        closed_at="@now",
        by=f"'{by}'",
        delivery_id="d.id",
        notes=":verdict_notes",
        own_work=json_bool("d.agent = @agent"),
    )
    batch.bind(verdict_notes=notes)
    # Journalled first, so that the rows for the tasks that become ready come after this one.
    batch.record("task.accepted", "t.id", body, f"{WITH_DELIVERY} AND {only_if}", parent="d.seq")
    batch.run(f"""
        UPDATE task AS t SET status = 'accepted', accepted_at = @now, closed_at = @now
        WHERE number = @task AND {only_if}
    """)
    batch.run(f"""
        UPDATE delivery SET
            pending = false,
            verdict = iif(number = @delivery, 'accepted', NULL),
            verdict_by = iif(number = @delivery, {"@agent" if by == "review" else "NULL"}, NULL),
            verdict_notes = iif(number = @delivery, :verdict_notes, NULL)
        WHERE task = (SELECT number FROM task WHERE number = @task AND status = 'accepted')
            AND pending
    """)
    graph.accept_finished_groups(batch, graph.WAITERS, only_if=f"EXISTS ({graph.WAITERS})")


@operation("POST /v1/tasks/{task}/accept", role=Role.GUEST)
def accept_task(batch: WriteBatch, request: AcceptTask) -> Answer[Task]:
    """Accept a task's delivery. Without one, this marks work that was done elsewhere."""
    _find_delivery(batch, request)
    batch.require(IS_UNFINISHED, IS_PENDING if request.delivery_id else ONE_RESULT, UNGATED)
    end_lapsed_lease(batch)
    end_lapsed_gates(batch)
    if not batch.by_operator:
        batch.require(IS_NOT_OWN_WORK)
    if batch.by_guest and request.notes:
        guests.mark_untrusted(batch)
    end_leases(batch, "l.task = @task", "ended", "The task was accepted without a delivery.")
    accept(batch, by="review", only_if="true", notes=request.notes)
    return answer_task(batch)


@operation("POST /v1/tasks/{task}/reject", role=Role.GUEST)
def reject_task(batch: WriteBatch, request: RejectTask) -> Answer[Task]:
    """Reject a delivery. An exclusive task opens again, or fails if its attempts are spent."""
    _find_delivery(batch, request)
    if not request.delivery_id:
        batch.require(HAS_A_DELIVERY, ONE_DELIVERY)
    if batch.by_guest:
        batch.require(guests.HAS_A_SLOT_TO_REOPEN)
        guests.mark_untrusted(batch)
    batch.bind(notes=request.notes)
    batch.run(f"""
        UPDATE task AS t SET {after_failure("d.by_guest", "@now")}
        FROM delivery d
        WHERE d.number = @delivery AND t.number = d.task AND t.status = 'delivered'
            AND t.fence = d.fence
    """)
    batch.run("""
        UPDATE delivery
        SET pending = false, verdict = 'rejected', verdict_by = @agent, verdict_notes = :notes
        WHERE number = @delivery
    """)
    body = json_object("t", STATE, delivery_id="d.id", agent="d.agent", notes=":notes")
    batch.record("task.rejected", "t.id", body, WITH_DELIVERY, parent="d.seq")
    return answer_task(batch)
