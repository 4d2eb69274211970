"""Approving a delivery that must land, and returning one that could not."""

from tallyboard.board.tasks.attempts import STATE
from tallyboard.board.tasks.queueing import (
    APPROVER,
    LANDS,
    MUST_LAND,
    WEIGHT_NEEDED,
    WEIGHT_OF,
    landing,
)
from tallyboard.core.kernel.batches import WriteBatch, json_array, json_object
from tallyboard.core.kernel.people import by_a_person
from tallyboard.core.store.guards import finds_none, refuse

MAX_RETURNS = 3

IS_EMPTY_HANDED = f"""d.commit_id IS NULL AND {LANDS}
    AND (SELECT supervised FROM lease WHERE task = d.task AND fence = d.fence) IS TRUE
    AND NOT EXISTS (
        SELECT 1 FROM step s CROSS JOIN plan p ON p.id = s.plan
        WHERE s.task = t.number AND p.kind = 'run'
    )"""
"""A worker was to change the code, and changed nothing. Only a person can accept that."""


def with_its_task(delivery: str) -> str:
    return f"FROM delivery d CROSS JOIN task t ON t.number = d.task WHERE d.number = {delivery}"


def is_accepted_at_once(delivery: str) -> str:
    """The condition that accepting this delivery, or none, does not queue it."""
    return f"NOT EXISTS (SELECT 1 {with_its_task(delivery)} AND {MUST_LAND})"


def check_may_accept(batch: WriteBatch, delivery: str) -> None:
    is_usual = f"NOT EXISTS (SELECT 1 {with_its_task(delivery)} AND {IS_EMPTY_HANDED})"
    batch.require(by_a_person("accept a delivery that changes nothing", unless=is_usual))


def approve(batch: WriteBatch, delivery: str, notes: str | None) -> None:
    """It does nothing to a delivery that need not land."""
    source = f"{with_its_task(delivery)} AND {MUST_LAND}"
    whom = f"iif({WEIGHT_NEEDED} = {APPROVER}, 'the operator or an approver', 'a person')"
    mine = f"(SELECT {WEIGHT_OF} FROM agent who WHERE who.name = @agent)"
    batch.require(
        finds_none(
            f"SELECT {whom} {source} AND {mine} < {WEIGHT_NEEDED}",
            refuse("FORBIDDEN", "Only {detail} on the team can approve task {task} for landing."),
        )
    )
    batch.bind(approval_notes=notes)
    batch.run(f"""
        REPLACE INTO approval (delivery, agent, task_revision, approved_at, notes)
        SELECT d.number, @agent, t.revision, @now, :approval_notes {source}
    """)
    body = json_object(delivery_id="d.id", task_revision="t.revision", notes=":approval_notes")
    batch.record("task.approved", "t.id", body, source, parent="d.seq")


def carry_over(batch: WriteBatch, earlier: str, delivery: str) -> None:
    """The delivery makes the same change as the earlier one, so it has that one's approvals."""
    batch.run(f"""
        INSERT OR IGNORE INTO approval (delivery, agent, task_revision, approved_at, notes)
        SELECT {delivery}, agent, task_revision, @now, notes FROM approval
        WHERE delivery = {earlier}
    """)
    body = json_object(
        delivery_id="d.id",
        carried_from=f"(SELECT id FROM delivery WHERE number = {earlier})",
        approved_by=json_array("agent", "FROM approval WHERE delivery = d.number"),
    )
    batch.record("task.approved", "t.id", body, with_its_task(delivery), parent="d.seq")


def send_back(batch: WriteBatch, delivery: str) -> None:
    """Open the task of a delivery whose landing is `returned`. It spends no attempt."""
    returns = f"""(
        SELECT count(*) FROM delivery d WHERE task = t.number AND {landing("state")} = 'returned'
    )"""
    batch.run(f"UPDATE delivery SET pending = false WHERE number = {delivery}")
    batch.run(f"""
        UPDATE task AS t
        SET status = 'open', wake_at = 0, held = iif({returns} % {MAX_RETURNS}, NULL, 'returns')
        WHERE number = (SELECT task FROM delivery WHERE number = {delivery})
    """)
    said = {name: landing(name) for name in ("cause", "notes")}
    body = json_object("t", STATE, delivery_id="d.id", agent="d.agent", **said)
    batch.record("task.returned", "t.id", body, with_its_task(delivery), parent="d.seq")
