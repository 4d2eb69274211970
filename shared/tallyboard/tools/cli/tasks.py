"""`tally task`."""

import textwrap
from pathlib import Path
from typing import Any, BinaryIO

import click

from tallyboard.board.briefing.bundle import GetBundle
from tallyboard.board.forum import watching
from tallyboard.board.tasks import deliveries, handoff, leases, lifecycle, verdicts, vouching
from tallyboard.board.tasks.artifacts import Artifact, unless_redacted
from tallyboard.board.tasks.details import Attachment, PastLease
from tallyboard.board.tasks.editing import EditTask
from tallyboard.board.tasks.listing import ListTasks, list_tasks
from tallyboard.board.tasks.models import Task
from tallyboard.board.tasks.posting import PostTask
from tallyboard.board.tasks.queue import Next, NextTask
from tallyboard.client.client import Client
from tallyboard.core.terminal import inert
from tallyboard.fleet.worker.prompt import prompt
from tallyboard.tools.cli import bulk
from tallyboard.tools.cli.commands import Group
from tallyboard.tools.cli.connection import default_project, open_client, say
from tallyboard.tools.cli.inputs import read_content
from tallyboard.tools.cli.operations import PAGING, command_for, limit_options, print_list
from tallyboard.tools.cli.options import field_options, given, idempotency_option
from tallyboard.tools.cli.output import Output, output_options
from tallyboard.tools.cli.project_choice import in_project, project_options, tolerating_new_project

BRIEF = "number id title status project"
LISTED = "number status ready priority project claimed_by untrusted title"
TO_WORK_ON = "number task_id fence expires_at untrusted title repo acceptance body"
DELIVERED = """id agent delivered_at pending verdict untrusted content_sha256 commit url notes
    verdict_notes"""
NOT_SHOWN = ("blocked_by", "depends_on", "author_id")
SHOWN_CHARACTERS = 2000
CLEARABLE = "repo project parent assignee reviewer not_before lane external_id"
CLEARED_TO: dict[str, Any] = dict.fromkeys(CLEARABLE.split()) | {"depends_on": [], "labels": []}


@click.group("task", cls=Group)
def task_command() -> None:
    """Post, take, deliver and review tasks. TASK is a number or an id."""


@task_command.command()
@click.argument("title", required=False)
@click.option("--title", "title_option", hidden=True)
@field_options(PostTask, skip="title")
@click.option("--no-project", is_flag=True, help="Don't infer a project from the git repository.")
@idempotency_option
@output_options
def add(
    out: Output, title: str | None, title_option: str | None, no_project: bool, **options: Any
) -> None:
    """Post a task."""
    if (title is None) == (title_option is None):
        raise click.UsageError("Give the task one title.")
    out.expect(Task)
    client, fields = open_client(), given(options)
    if "project" not in fields and not no_project and (project := default_project(client)):
        fields["project"] = project
    out.one(client.post_task(title=title or title_option or "", **fields), BRIEF)


@task_command.command("list")
@field_options(ListTasks, skip=f"project {PAGING}")
@project_options
@limit_options
@output_options
def list_(out: Output, limit: int, every: bool, **options: Any) -> None:
    """List tasks, newest first."""
    client = open_client()
    filters = in_project(client, given(options))
    if_none = "There are none."
    if not filters.keys() & {"status", "claimed_by", "to_review"}:
        if_none += " Only open tasks are listed without --status all."
    if "project" in filters and not options["project"]:
        if_none += f" Only those of {filters['project']} are listed without --all-projects."
    with tolerating_new_project(options, lambda: out.many([], Task, LISTED)):
        print_list(out, client, list_tasks, filters, None if every else limit, LISTED, if_none)


@task_command.command()
@click.argument("task")
@output_options
def show(out: Output, task: str) -> None:
    """Show a task with its deliveries, leases and artifacts."""
    client = open_client()
    details = client.get_task(task=task)
    if not out.for_people:
        out.one(details)
        return
    out.one(details.task, " ".join(name for name in Task.model_fields if name not in NOT_SHOWN))
    if details.task.blocked_by or details.task.depends_on or details.task.group:
        click.secho("\nDependencies and children", bold=True)
        out.many(client.list_tasks(blocking=task, status="all").items, Task, "number status title")
    for delivery in details.deliveries:
        click.secho("\nDelivery", bold=True)
        out.one(delivery, DELIVERED)
    if details.deliveries and details.deliveries[-1].verify_mode == "stored":
        _show_content(unless_redacted(client.get_artifact, details.deliveries[-1].content_sha256))
    if details.leases:
        click.secho("\nLeases", bold=True)
        out.many(details.leases, PastLease, "fence agent state claimed_at untrusted progress notes")
    if details.artifacts:
        click.secho("\nArtifacts", bold=True)
        out.many(details.artifacts, Attachment, "sha256 size agent name")


def _show_content(artifact: Artifact | None) -> None:
    click.secho("\nContent", bold=True)
    if not artifact:
        click.echo("It was redacted.")
        return
    text = artifact.content if artifact.encoding == "utf-8" else ""
    click.echo(textwrap.indent(inert(text[:SHOWN_CHARACTERS]).rstrip(), "  "))
    if artifact.size and not 0 < len(text) <= SHOWN_CHARACTERS:
        click.echo(f"All {artifact.size:,} bytes: tally artifact get {artifact.sha256}")


@task_command.command()
@bulk.selection
@field_options(EditTask, skip="task")
@click.option("--clear", type=click.Choice(list(CLEARED_TO)), multiple=True, help="Unset a field.")
@output_options
def edit(out: Output, chosen: bulk.Selection, clear: tuple[str, ...], **options: Any) -> None:
    """Change the fields that are given, on each task. Lists are replaced whole."""
    changes = {name: CLEARED_TO[name] for name in clear} | given(options)
    if not changes:
        raise click.UsageError("Give at least one field to change.")
    chosen.apply(out, "open", lambda client, task: client.edit_task(task=task, **changes).task)


@task_command.command()
@bulk.selection
@click.option("--acceptance", help="The criterion for drafts that have none.")
@output_options
def publish(out: Output, chosen: bulk.Selection, acceptance: str | None) -> None:
    """Open drafts."""

    def publish_one(client: Client, task: str | int) -> Task:
        if acceptance and not client.get_task(task=task).task.acceptance:
            return client.edit_task(task=task, acceptance=acceptance, draft=False).task
        return client.publish_task(task=task)

    chosen.apply(out, "draft", publish_one)


@task_command.command("next")
@field_options(NextTask, skip="project")
@project_options
@idempotency_option
@output_options
def next_(out: Output, **options: Any) -> None:
    """Claim the most urgent ready task."""
    out.expect(Next)
    client = open_client()
    queue = in_project(client, given(options))
    taken = client.next_task(**queue)
    out.one(taken, TO_WORK_ON)
    if not taken.task:
        where = f" in project {queue['project']}" if "project" in queue else ""
        say(f"No task is ready to claim{where}.")


task_command.add_command(command_for("claim", leases.claim_task, TO_WORK_ON))
task_command.add_command(command_for("renew", leases.renew_lease))
task_command.add_command(command_for("release", leases.release_task, "task_id status"))


@task_command.command()
@click.argument("task")
@click.option("--file", type=click.File("rb"), help="Deliver this file, or `-` for standard input.")
@field_options(deliveries.DeliverTask, skip="task encoding")
@idempotency_option
@output_options
def deliver(out: Output, task: str, file: BinaryIO | None, **options: Any) -> None:
    """Hand back a result: --content, --file, or --url with --content-sha256."""
    out.expect(deliveries.Delivered)
    fields = given(options)
    if file and "content" in fields:
        raise click.UsageError("Give --content or --file, not both.")
    if file:
        fields |= read_content(file)
    out.one(open_client().deliver_task(task=task, **fields), "delivery_id status content_sha256")


@task_command.command()
@bulk.selection
@field_options(verdicts.AcceptTask, skip="task")
@click.option("--merged", is_flag=True, help="Those whose commit or patch has reached --base.")
@click.option("--base", default="HEAD", show_default=True, help="The branch for --merged.")
@output_options
def accept(out: Output, chosen: bulk.Selection, merged: bool, base: str, **options: Any) -> None:
    """Accept deliveries. Without one, mark work that was done elsewhere."""
    fields = given(options)
    if not merged:
        chosen.apply(out, "delivered", lambda client, task: client.accept_task(task=task, **fields))
        return
    from tallyboard.fleet.worker.merged import Branch

    branch = Branch(Path.cwd(), base)

    merged_deliveries: dict[str | int, str] = {}

    def not_merged(client: Client, task: str | int) -> str | None:
        if not (delivery := branch.merged_delivery(client, task)):
            return f"it has no trusted delivery that has reached {branch.name}."
        merged_deliveries[task] = delivery.id
        return None

    def accept_merged(client: Client, task: str | int) -> Task:
        verdict = {"notes": f"Merged into {branch.name}.", **fields}
        return client.accept_task(task=task, **verdict | {"delivery_id": merged_deliveries[task]})

    chosen.or_all_to_review().apply(out, "delivered", accept_merged, unless=not_merged)


task_command.add_command(command_for("reject", verdicts.reject_task, f"{BRIEF} attempts"))
task_command.add_command(command_for("reopen", lifecycle.reopen_task, BRIEF))
task_command.add_command(command_for("close", lifecycle.close_task, "task_id closed"))
task_command.add_command(command_for("handoff", handoff.hand_off_task))


@task_command.command("bundle")
@click.argument("task")
@field_options(GetBundle, skip="task")
@output_options
def bundle_(out: Output, task: str, **options: Any) -> None:
    """Print everything about a task, for a fresh agent, within a budget of tokens."""
    bundle = open_client().get_bundle(task=task, **given(options))
    if out.for_people:
        click.echo(inert(prompt(bundle, None, everything=True)), nl=False)
    else:
        out.one(bundle)


task_command.add_command(command_for("deliveries", deliveries.list_deliveries, DELIVERED))
task_command.add_command(command_for("agreement", deliveries.get_agreement))
task_command.add_command(command_for("watch", watching.watch_task))
task_command.add_command(command_for("unwatch", watching.unwatch_task))
task_command.add_command(command_for("feature", vouching.feature_task, f"{BRIEF} featured"))
task_command.add_command(command_for("trust", vouching.trust_task, f"{BRIEF} repo acceptance body"))
