"""Passing a lease to another agent."""

from tallyboard.board.tasks.access import find_task
from tallyboard.board.tasks.leases import HOLDS_LEASE, LEASE, Lease, UnderLease
from tallyboard.board.tasks.status import THIS_TASK
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_object
from tallyboard.core.kernel.fields import AgentName, FilledNotes
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.names import active_member
from tallyboard.core.kernel.operation import operation
from tallyboard.core.sessions import LEASE_SECONDS
from tallyboard.core.store.guards import Guard, refuse


class HandOff(UnderLease):
    to: AgentName
    notes: FilledNotes
    """What is done, and what is left."""


IS_ANOTHER = Guard(":to != @agent", refuse("INVALID_BODY", "`to`: you hold this lease already."))


@operation("POST /v1/tasks/{task}/handoff", role=Role.MEMBER)
def hand_off_task(batch: WriteBatch, request: HandOff) -> Answer[Lease]:
    """Move your lease to another member, under a new fence. An assignment moves with it."""
    batch.bind(**dict(request))
    find_task(batch, request.task)
    batch.require(HOLDS_LEASE, active_member("to"), IS_ANOTHER)
    batch.run("""
        UPDATE lease SET state = 'handed_off', ended_at = @now, notes = :notes
        WHERE task = @task AND state = 'live'
    """)
    batch.run("""
        UPDATE task SET fence = fence + 1, assignee = iif(assignee IS NULL, NULL, :to)
        WHERE number = @task
    """)
    ttl = f"iif(a.departs_at IS NULL, t.lease_hours * 3600, {LEASE_SECONDS})"
    batch.run(f"""
        INSERT INTO lease (
            task, fence, state, agent, by_guest, ttl_seconds, claimed_at, expires_at, task_revision
        )
        SELECT t.number, t.fence, 'live', a.name, false, {ttl}, @now, @now + {ttl},
            (SELECT task_revision FROM lease WHERE task = t.number AND fence = t.fence - 1)
        FROM task t, agent a WHERE t.number = @task AND a.name = :to
    """)
    changed = {"status": "t.status", "assignee": "t.assignee", "notes": ":notes"}
    body = json_object("l", "agent fence expires_at task_revision", **changed)
    batch.record("task.handed_off", "t.id", body, THIS_TASK)
    return Answer(Lease, f"(SELECT {json_object(**LEASE)} {THIS_TASK})")
