"""What the tests of workers, questions and landing share."""

from tallyboard.core.sessions import joining, session_key
from tests.support.boards import Agent


def join(sponsor, name="coder"):
    sponsor.post("/v1/sessions", **joining(sponsor.key, name))
    return Agent(sponsor.board, session_key(sponsor.key, name), name)


def needs(agent, *fields, **filters):
    items = agent.get("/v1/needs", **filters)["items"]
    return [tuple(each[name] for name in fields or ("kind", "task")) for each in items]
