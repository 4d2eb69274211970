"""Approvers: the members who may decide what needs a person."""

from tallyboard.core.kernel.batches import WriteBatch, json_bool, json_object


def mark_approver(batch: WriteBatch) -> str:
    """Set whether `:name` is one to `:approver`. Returns the change as JSON."""
    batch.run("UPDATE agent SET approver = :approver WHERE name = :name")
    body = json_object(name=":name", approver=json_bool(":approver"))
    batch.record("agent.edited", "a.id", body, "FROM agent a WHERE a.name = :name")
    return body
