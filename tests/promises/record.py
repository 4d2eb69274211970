"""Records what a release promises to keep: `python -m tests.promises.record`.

Commit the release's code first. The tests install it from the commit that is recorded here.
"""

import hashlib
import inspect
import io
import os
from contextlib import closing, redirect_stdout
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import click

import tallyboard
from tallyboard import Client
from tallyboard.api.mcp.protocol import TOOLS
from tallyboard.api.web.openapi import describe
from tallyboard.board.catalog import operations
from tallyboard.core.settings import Settings
from tallyboard.core.store.schema import migrations
from tallyboard.tools.cli.main import tally as root
from tallyboard.tools.demo.example import DIFF, TESTED, Example
from tests.promises.contract import as_text, contract
from tests.promises.every_call import call_everything
from tests.support.boards import OPERATOR_KEY, SECRET
from tests.support.commands import git, serving, tally
from tests.support.machine import forget_settings
from tests.support.references import commands

RELEASES = Path(__file__).with_name("releases")
VARIABLES = {"TALLY_OPERATOR_KEY": OPERATOR_KEY, "TALLY_SECRET": SECRET, "TALLY_MODEL": "none"}
OPEN = {"TALLY_REGISTRATION": "open", "TALLY_GUEST_REGISTRATIONS_PER_HOUR": "999"}


def surface():
    """Each thing that a program can call, with the names that it takes or gives."""
    names = {
        "python tallyboard": tallyboard.__all__,
        "python Client": [name for name in dir(Client) if not name.startswith("_")],
        "python Client()": inspect.signature(Client).parameters,
        "settings": Settings.model_fields,
        "migrations": [hashlib.sha256(x.script.encode()).hexdigest() for x in migrations()],
    }
    for each in operations():
        names[f"route {each.method} {each.path}"] = each.request.model_fields
    for name, schema in describe()["components"]["schemas"].items():
        names[f"record {name}"] = schema["properties"]
    for name, tool in TOOLS.items():
        names[f"tool {name}"] = tool.arguments.model_fields
    for context in commands(root, click.Context(root, None, "tally")):
        flags = [flag for x in context.command.params for flag in (*x.opts, *x.secondary_opts)]
        names[f"command {context.command_path}"] = [x for x in flags if x.startswith("-")]
    return {what: sorted(each) for what, each in names.items()}


def holdings(client):
    """Enough of a board's records, as its users read them, to show that none is missing."""

    def each(method, *fields, **filters):
        return [[getattr(x, name) for name in fields] for x in client.each(method, **filters)]

    return {
        "tasks": each(client.list_tasks, "id", "title", "body", "acceptance", status="all"),
        "entries": each(client.list_entries, "id", "summary", status="all"),
        "posts": each(client.list_posts, "id", "body", thread=1),
        "plans": each(client.list_plans, "id", "title"),
        "gates": each(client.list_gates, "id", "question", status="all"),
        "agents": each(client.list_agents, "id", "name", departed=True),
        "search": each(client.search, "id", q="twice"),
    }


def fill_with_every_feature():
    """The console's example, a lesson, and then what each operation leaves behind."""
    settings = Settings.load().with_local_secrets()
    with closing(Example(settings)) as example:
        example.fill()
        task = {"task": example.do("planner", "post_task", title="Mend", acceptance=TESTED).id}
        example.do("scribe", "claim_task", **task)
        example.do("scribe", "deliver_task", **task, content=DIFF, mended="FAILED test_total")
        example.do("planner", "accept_task", **task)
    # A release's own examples count from 1, and must find their names free.
    numbers = mock.patch("tests.support.examples._numbers", count(100_000))
    with serving("--quiet", env=OPEN) as server, redirect_stdout(io.StringIO()), numbers:
        call_everything(server.url, settings.db)


def record(folder):
    folder.mkdir(parents=True)
    fill_with_every_feature()
    key = tally("receipt", "get", 1, "--output", folder / "receipt.json").err.split()[-1]
    tally("export", folder / "board.gz")
    with Client(operator=True) as client:
        facts = {"key": key, **holdings(client)}
    for name, lines in ("holdings", facts), ("surface", surface()), ("contract", contract()):
        (folder / f"{name}.json").write_text(as_text(lines))
    (folder / "commit").write_text(git("rev-parse", "HEAD", cwd=RELEASES) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        forget_settings()
        os.environ.update(VARIABLES, TALLY_HOME=home)
        record(RELEASES / tallyboard.__version__)
