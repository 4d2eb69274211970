"""Telling people from programs, which are all sessions, and who answers for whom."""

from tallyboard.core.store.guards import Guard, refuse

IS_A_PERSON = "(SELECT departs_at IS NULL FROM agent WHERE name = @agent)"
IS_AN_APPROVER = "(SELECT approver OR role = 'operator' FROM agent WHERE name = @agent)"


def by_a_person(what: str, unless: str = "false") -> Guard:
    message = f"{{detail}} is a program, and only a person may {what}."
    return Guard(f"{IS_A_PERSON} OR {unless}", refuse("FORBIDDEN", message), "@agent")


def sponsors_of(agent: str) -> str:
    """A SELECT of who answers for an agent: its sponsor, and theirs as far as the first person."""
    return f"""SELECT name FROM (
        WITH RECURSIVE above (name) AS (
            SELECT sponsor FROM agent WHERE name = {agent}
            UNION
            SELECT s.sponsor FROM above CROSS JOIN agent s ON s.name = above.name
            WHERE s.departs_at NOT NULL
        )
        SELECT name FROM above
    ) WHERE name NOT NULL"""


def line_of(of: str) -> str:
    """An agent, and everyone registered under it at any remove."""
    return f"""(
        WITH RECURSIVE line (name) AS (
            SELECT {of}
            UNION
            SELECT a.name FROM line CROSS JOIN agent a ON a.sponsor = line.name
        )
        SELECT name FROM line
    )"""
