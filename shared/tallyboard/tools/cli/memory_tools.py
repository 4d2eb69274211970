"""`tally memory consolidate`, `import` and `eval`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from tallyboard.board.upkeep.sweep import JobRun
from tallyboard.core.kernel.fields import Result
from tallyboard.core.terminal import one_line
from tallyboard.fleet.backlogs.backlog import decode
from tallyboard.tools import evaluation
from tallyboard.tools.cli.commands import Command
from tallyboard.tools.cli.connection import open_client_with_model, say
from tallyboard.tools.cli.imports import progress
from tallyboard.tools.cli.inputs import read_import
from tallyboard.tools.cli.options import given
from tallyboard.tools.cli.output import Output, output_options, to_json
from tallyboard.tools.cli.project_choice import in_project, project_options
from tallyboard.tools.importers.notes.loading import load
from tallyboard.tools.importers.notes.reading import Reader

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class NotesImported(Result):
    created: int
    existing: int
    skipped: int
    """What is in no note, such as a comment or a beads file's issues."""


@click.command(cls=Command)
@output_options
def consolidate(out: Output) -> None:
    """Run the memory's upkeep jobs until none has more to do."""
    client, changed = open_client_with_model(), Counter[str]()
    while True:
        runs = client.consolidate().jobs
        changed.update({run.job: run.changed for run in runs})
        if not any(run.more for run in runs):
            break
    out.many(
        [x.model_copy(update={"changed": changed[x.job]}) for x in runs],
        JobRun,
        "job changed error",
    )
    if any(run.error for run in runs):
        raise click.exceptions.Exit(1)


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return decode(read_import(file))


@click.command("import", cls=Command)
@click.argument("files", nargs=-1, required=True, type=FILE)
@project_options
@output_options
def import_(out: Output, files: tuple[Path, ...], **options: Any) -> None:
    """Bring in notes from Markdown, JSONL or beads FILES. A second run adds only what is new."""
    out.expect(NotesImported)
    reader = Reader(_read)
    for path in files:
        reader.read(path)
    found, client = reader.notes, open_client_with_model()
    with progress(len(found)) as advance:
        created = load(client, found, in_project(client, given(options)).get("project"), advance)
    for line in reader.report():
        say(one_line(line))
    skipped = sum(map(len, reader.left_out.values()))
    out.one(NotesImported(created=created, existing=len(found) - created, skipped=skipped))


@click.command("eval", cls=Command)
@click.argument("queries", type=FILE, required=False)
@click.option("--corpus", type=FILE, help="Score against these notes, on a temporary board.")
@click.option("--starter", is_flag=True, help="Print a query set made from your own board.")
@output_options
def eval_(out: Output, queries: Path | None, corpus: Path | None, starter: bool) -> None:
    """Score search, context and brief on QUERIES, a JSONL file.

    \b
    {"text": "why does login time out", "relevant": [12], "project": "app"}
    {"files": ["src/db.py"], "relevant": [12, 40]}
    {"brief": true, "relevant": [40], "project": "app"}

    `relevant` holds entries' numbers, ids or source_refs.
    """
    if starter == bool(queries):
        raise click.UsageError("Give QUERIES, or --starter to make some.")
    if not queries:
        for query in evaluation.starter(open_client_with_model()):
            click.echo(to_json(query))
        say("These reuse the entries' own words, so they flatter. Reword them as you would ask.")
        return
    asked = evaluation.read_queries(_read(queries))
    if corpus:
        client = open_client_with_model(temporary=True)
        evaluation.load_corpus(client, _read(corpus), progress)
    else:
        client = open_client_with_model()
    out.many(
        evaluation.score(client, asked), evaluation.Score, " ".join(evaluation.Score.model_fields)
    )
