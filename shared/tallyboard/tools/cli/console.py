"""`tally console`."""

import signal
import sys
import threading
import webbrowser

import click

from tallyboard.client.client import Client
from tallyboard.client.keyring import SavedKey
from tallyboard.tools.cli.commands import Command
from tallyboard.tools.cli.connection import default_project, load_settings, open_client, say
from tallyboard.tools.cli.options import F
from tallyboard.tools.console.app import open_console

DEFAULT_PORT = 8766  # A browser keeps bookmarks by port.


def console_options(command: F) -> F:
    port = click.option(
        "--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True
    )
    return port(click.option("--no-open", is_flag=True, help="Only print the link.")(command))


def consoles_client() -> Client:
    settings = load_settings()
    has_key = settings.key or (settings.url and SavedKey(settings.home, settings.url).read())
    return open_client(operator=not has_key)


def show(client: Client, project: str | None, port: int, no_open: bool) -> None:
    server, link = open_console(client, port, project)
    click.echo(link)
    say("That link works once, in one browser. Ctrl-C stops the console.")
    if not no_open:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    server.serve_forever()


@click.command("console", cls=Command)
@console_options
def console_command(port: int, no_open: bool) -> None:
    """Open a web app on this machine, to see the whole fleet and act on it.

    It acts under TALLY_KEY, or your saved key for TALLY_URL. With neither, or with --operator, it
    is the operator.
    """
    client = consoles_client()
    show(client, default_project(client), port, no_open)
