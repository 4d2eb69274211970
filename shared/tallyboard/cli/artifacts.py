"""`tally artifact`."""

import sys
from pathlib import Path
from typing import Any, BinaryIO

import click

from tallyboard.cli.commands import Group
from tallyboard.cli.connection import open_client
from tallyboard.cli.options import idempotency_option
from tallyboard.cli.output import Output, output_options
from tallyboard.errors import TallyError
from tallyboard.tasks.artifacts import MAX_ARTIFACT_BYTES, Stored, encode
from tallyboard.terminal import inert


@click.group("artifact", cls=Group)
def artifact_command() -> None:
    """Store and read bytes by their SHA-256. A delivery's content is an artifact."""


def read_content(file: BinaryIO) -> dict[str, Any]:
    """A file as a request's `content` and `encoding`."""
    data = file.read(MAX_ARTIFACT_BYTES + 1)
    if len(data) > MAX_ARTIFACT_BYTES:
        message = f"The file is over {MAX_ARTIFACT_BYTES:,} bytes. Put it at a URL instead."
        raise TallyError("TOO_LONG", message)
    content, encoding = encode(data)
    return {"content": content, "encoding": encoding}


@artifact_command.command()
@click.argument("file", type=click.File("rb"))
@click.option("--task", help="Attach it to this task.")
@click.option("--name", help="The default is the file's name.")
@idempotency_option
@output_options
def put(out: Output, file: BinaryIO, task: str | None, name: str | None) -> None:
    """Store FILE, or `-` for standard input."""
    out.expect(Stored)
    name = name or Path(getattr(file, "name", "<stdin>")).name
    out.one(open_client().put_artifact(**read_content(file), name=name, task=task))


@artifact_command.command()
@click.argument("sha256")
def get(sha256: str) -> None:
    """Write an artifact's bytes to standard output. On a terminal they are shown inert."""
    data = open_client().get_artifact(sha256=sha256).data()
    if sys.stdout.isatty():
        click.echo(inert(data.decode(errors="backslashreplace")))
    else:
        sys.stdout.buffer.write(data)
