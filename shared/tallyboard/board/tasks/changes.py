"""Storing changes to tasks' fields, and what follows from them for gates and work in progress."""

from collections.abc import Mapping

from tallyboard.board.tasks import graph, states
from tallyboard.board.tasks.attempts import record_task
from tallyboard.board.tasks.fields import MARKS, READ, STORED, TEXT_FIELDS
from tallyboard.board.tasks.gates import ask_again
from tallyboard.board.tasks.queueing import not_being_pushed
from tallyboard.core.kernel.batches import WriteBatch, json_array, json_object
from tallyboard.core.kernel.people import IS_A_PERSON

_WORKING = """
    SELECT agent FROM lease WHERE task = t.number AND state = 'live'
    UNION SELECT agent FROM delivery WHERE task = t.number AND pending
"""
CONCERNED = f"""
    {_WORKING} UNION SELECT t.author WHERE EXISTS ({_WORKING})
    UNION SELECT t.reviewer WHERE EXISTS ({_WORKING})
"""
"""Whom to tell that the text of the task `t` changed under some work."""

# What becomes of a task that names a revoked agent. Losing a reviewer must not skip the review.
UNLINKED = {
    "assignee": {"assignee": "NULL"},
    "reviewer": {"reviewer": "NULL", "review": "'required'"},
}


def _told(*whom: str) -> str:
    return json_array("agent", f"FROM ({' UNION '.join(whom)}) WHERE agent NOT NULL")


def _concerned_if(condition: str) -> str:
    return f"SELECT agent FROM ({CONCERNED}) WHERE {condition}"


def change_fields(batch: WriteBatch, given: Mapping[str, object]) -> None:
    """Store and journal the fields and links of `@task` that are `given`, and already bound."""
    batch.require(not_being_pushed("@task"))
    changes = [f"{field.column} = {field.value}" for name, field in STORED.items() if name in given]
    body = {name: read for name, read in READ.items() if name in given}
    told, unapproved = [], [graph.DEPENDENCIES_DIFFER] if "depends_on" in given else []
    if differ := [f"{STORED[name].column} IS NOT :{name}" for name in TEXT_FIELDS if name in given]:
        reworded = batch.keep(
            "reworded", f"(SELECT {' OR '.join(differ)} FROM task WHERE number = @task)"
        )
        changes.append(f"revision = revision + {reworded}")
        body["revision"] = "t.revision"
        told.append(_concerned_if(reworded))
        unapproved.append(reworded)
    if unapproved:
        ask_again(batch, f"SELECT @task WHERE {' OR '.join(unapproved)}")
    if "assignee" in given:
        former = batch.keep("former_assignee", "(SELECT assignee FROM task WHERE number = @task)")
        told.append(f"SELECT nullif({former}, t.assignee) AS agent")
    if "review" in given:
        by_a_program = "iif(review = :review AND reviewer IS NULL, auto_chosen, false)"
        changes.append(f"auto_chosen = iif({IS_A_PERSON}, true, {by_a_program})")
    if "title" in given:
        # An edit can leave most of a stranger's words in place, so it does not adopt them.
        is_adopted = "@agent = 'operator' AND (featured OR NOT (by_guest OR untrusted))"
        changes.append(f"featured = iif(title = :title, featured, {is_adopted})")
        body["featured"] = MARKS["featured"]
    if batch.by_guest:
        changes.append("untrusted = true")
        body["untrusted"] = MARKS["untrusted"]
    if "depends_on" in given:
        body["depends_on"] = graph.DEPENDENCY_IDS
    if "parent" in given:
        body["parent"] = graph.PARENT_ID
    if told:
        body["to"] = _told(*told)

    if changes:
        batch.run(f"UPDATE task SET {', '.join(changes)} WHERE number = @task")
    record_task(batch, "task.edited", json_object(**body))
    if "depends_on" in given:
        graph.replace_dependencies(batch)
    former_parent = graph.replace_parent(batch) if "parent" in given else None
    if given.keys() & {"depends_on", "parent"}:
        batch.require(graph.ACYCLIC)
    if former_parent:
        states.accept_finished_groups(batch, f"{former_parent}, {graph.PARENT}")


def rewrite(batch: WriteBatch, values: Mapping[str, str], source: str, task: str) -> None:
    """Give many tasks new fields. `source` is a FROM clause whose column `task` numbers them.

    Journal them afterwards, with `rewritten`.
    """
    batch.require(not_being_pushed(f"SELECT {task} {source}"))
    changes = ", ".join(f"{STORED[name].column} = {value}" for name, value in values.items())
    reworded = " OR ".join(f"{x} IS NOT {values[x]}" for x in TEXT_FIELDS if x in values)
    batch.run(f"""
        UPDATE task SET {changes}, featured = false, revision = revision + ({reworded})
        {source} AND task.number = {task}
    """)


def rewritten(names: tuple[str, ...], reworded: str) -> str:
    """The journal's body for the task `t`, whose text changed if it is among `reworded`."""
    return json_object(
        "t",
        "revision",
        **{name: READ[name] for name in names},
        featured=MARKS["featured"],
        depends_on=graph.LINKS["depends_on"],
        to=_told(_concerned_if(f"t.number IN ({reworded})")),
    )


def take_off_tasks(batch: WriteBatch, agents: str) -> None:
    """No task stays these agents' to do or to review."""
    for field, changes in UNLINKED.items():
        stranded = f"t.{field} IN {agents}"
        batch.record("task.edited", "t.id", json_object(**changes), f"FROM task t WHERE {stranded}")
        assignments = ", ".join(f"{column} = {value}" for column, value in changes.items())
        batch.run(f"UPDATE task AS t SET {assignments} WHERE {stranded}")
