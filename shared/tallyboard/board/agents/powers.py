"""What the operator can let a member do: decide what needs a person, and answer the inbox."""

from tallyboard.board.agents.profiles import NAMED_AGENT, Agent, OneAgent
from tallyboard.core.kernel.batches import Answer, WriteBatch, json_bool, json_object
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.names import active_member
from tallyboard.core.kernel.operation import operation


class LetAnswerInbox(OneAgent):
    answers_inbox: bool = True


def mark(batch: WriteBatch, power: str) -> str:
    """Set the column `power` of `:name` to the argument so named. Returns the change as JSON."""
    batch.run(f"UPDATE agent SET {power} = :{power} WHERE name = :name")
    body = json_object(name=":name", **{power: json_bool(f":{power}")})
    batch.record("agent.edited", "a.id", body, "FROM agent a WHERE a.name = :name")
    return body


@operation("PUT /v1/agents/{name}/inbox", role=Role.OPERATOR)
def let_answer_inbox(batch: WriteBatch, request: LetAnswerInbox) -> Answer[Agent]:
    """Let a member read, answer and promote visitors' notes, or stop it."""
    batch.bind(**dict(request))
    batch.require(active_member("name"))
    mark(batch, "answers_inbox")
    return NAMED_AGENT
