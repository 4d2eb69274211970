"""Telling people from programs. Workers, landers and coding agents are all sessions."""

from tallyboard.core.store.guards import Guard, refuse

IS_A_PERSON = "(SELECT departs_at IS NULL FROM agent WHERE name = @agent)"
IS_AN_APPROVER = "(SELECT approver OR role = 'operator' FROM agent WHERE name = @agent)"


def by_a_person(what: str, unless: str = "false") -> Guard:
    message = f"{{detail}} is a program, and only a person may {what}."
    return Guard(f"{IS_A_PERSON} OR {unless}", refuse("FORBIDDEN", message), "@agent")
