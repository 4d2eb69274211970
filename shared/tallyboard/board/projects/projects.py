"""Projects and their aliases."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tallyboard.board.projects.keys import PROJECT_KEY
from tallyboard.core.errors import Code
from tallyboard.core.kernel.batches import Answer, ReadBatch, WriteBatch, json_array, json_object
from tallyboard.core.kernel.fields import (
    Description,
    Key,
    Repo,
    Request,
    Result,
    Word,
    to_json,
    unique,
)
from tallyboard.core.kernel.identity import Role
from tallyboard.core.kernel.names import known
from tallyboard.core.kernel.operation import operation
from tallyboard.core.kernel.pages import Page, PageRequest, beyond_cursor, page
from tallyboard.core.store.guards import Guard, finds_none, refuse


class Project(Result):
    key: str
    display_name: str
    description: str
    aliases: list[str]
    repo: str | None
    created_at: int


class ProjectPage(Page[Project]):
    pass


class PutProject(Request):
    key: Key
    display_name: Word | None = None
    description: Description | None = None
    aliases: Annotated[list[Key], Field(max_length=20), AfterValidator(unique)] | None = None
    """Other keys that mean this project. They replace the ones it has."""
    repo: Repo | None = None


def project_exists(code: Code = "INVALID_BODY") -> Guard:
    keys = "FROM (SELECT key FROM project UNION ALL SELECT alias FROM project_alias) WHERE true"
    return known("project", "project", "key", keys, code)


PROJECT = json_object(
    "p",
    "key display_name description repo created_at",
    aliases=json_array("alias", "FROM project_alias WHERE project = p.key ORDER BY alias"),
)
THIS_PROJECT = f"FROM project p WHERE p.key = {PROJECT_KEY}"

TAKEN_ALIAS = f"""
    SELECT value FROM json_each(:aliases)
    WHERE value IN (SELECT key FROM project)
        OR value IN (SELECT alias FROM project_alias WHERE project != {PROJECT_KEY})
"""
ALIASES_ARE_FREE = finds_none(
    TAKEN_ALIAS, refuse("NAME_TAKEN", "`{detail}` already names a project. Choose another alias.")
)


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


@operation("PUT /v1/projects/{key}", role=Role.MEMBER)
def put_project(batch: WriteBatch, request: PutProject) -> Answer[Project]:
    """Create a project, or change the fields that are sent."""
    use_project(batch, request.key)
    batch.run(
        f"""
        UPDATE project SET
            display_name = coalesce(:display_name, display_name),
            description = coalesce(:description, description),
            repo = iif(:sets_repo, :repo, repo)
        WHERE key = {PROJECT_KEY}
        """,
        display_name=request.display_name,
        description=request.description,
        sets_repo="repo" in request.model_fields_set,
        repo=request.repo,
    )
    if request.aliases is not None:
        # The alias that this request came by stays, or the statements below would lose their way.
        batch.bind(aliases=to_json(request.aliases))
        batch.require(ALIASES_ARE_FREE)
        batch.run(f"DELETE FROM project_alias WHERE project = {PROJECT_KEY} AND alias != :project")
        batch.run(f"""
            INSERT OR IGNORE INTO project_alias (alias, project)
            SELECT value, {PROJECT_KEY} FROM json_each(:aliases)
        """)
    batch.record("project.edited", "'project:' || p.key", PROJECT, THIS_PROJECT)
    return Answer(Project, f"(SELECT {PROJECT} {THIS_PROJECT})")


@operation("GET /v1/projects", role=Role.MEMBER)
def list_projects(batch: ReadBatch, request: PageRequest) -> Answer[ProjectPage]:
    """List projects, newest first."""
    rows = f"SELECT number, {PROJECT} AS item FROM project p WHERE {beyond_cursor('number')}"
    return page(batch, request, ProjectPage, rows)
