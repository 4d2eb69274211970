"""Finding a project by its key or an alias, and making it on its first use."""

from tallyboard.core.errors import Code
from tallyboard.core.kernel.batches import WriteBatch, json_object
from tallyboard.core.kernel.fields import Key, Request
from tallyboard.core.kernel.names import known
from tallyboard.core.store.guards import Guard

PROJECT_KEY = "coalesce((SELECT project FROM project_alias WHERE alias = :project), :project)"
"""The key that the argument `project`, a key or an alias, stands for."""
PROJECT_OR_NONE = f"coalesce({PROJECT_KEY}, '')"
"""For a column that is part of a key, and so cannot be null."""


class OneProject(Request):
    project: Key


def project_exists(code: Code = "INVALID_BODY") -> Guard:
    keys = "FROM (SELECT key FROM project UNION ALL SELECT alias FROM project_alias) WHERE true"
    return known("project", "project", "key", keys, code)


def use_project(batch: WriteBatch, project: str | None) -> None:
    """Bind `project`, and if there is one, create it on its first use."""
    batch.bind(project=project)
    if not project:
        return
    batch.run(f"""
        INSERT OR IGNORE INTO project (key, display_name, created_at)
        VALUES ({PROJECT_KEY}, :project, @now)
    """)
    body = json_object(key=":project", display_name=":project")
    batch.record("project.created", "'project:' || :project", body, "WHERE changes()")
