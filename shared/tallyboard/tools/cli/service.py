"""`tally service`."""

import os
import sys

import click

from tallyboard.tools.cli.commands import Group
from tallyboard.tools.cli.connection import connection_flags, load_settings, say
from tallyboard.tools.cli.serve import DEFAULT_PORT
from tallyboard.tools.installers import service
from tallyboard.tools.installers.program import board_flags, program


def _service(command: list[str]) -> service.Service:
    return (service.launchd if sys.platform == "darwin" else service.systemd)(command)


@click.group("service", cls=Group)
def service_command() -> None:
    """Keep `tally serve` running, as a systemd user unit or a launchd agent."""


@service_command.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), default=DEFAULT_PORT, show_default=True)
@click.option("--dry-run", is_flag=True, help="Print the file, and change nothing.")
def install(host: str, port: int, dry_run: bool) -> None:
    """Start the service now and at each login. It reads its settings from config.toml."""
    settings = load_settings().model_copy(update={"url": None})
    flags = board_flags(settings, connection_flags() | {"home": settings.home})
    serve = ["serve", "--host", host, "--port", str(port), "--quiet", *flags]
    wanted = _service([*program(portable=False), *serve])
    passed_on = {"TALLY_URL", "TALLY_KEY", *(f"TALLY_{flag[2:].upper()}" for flag in flags[::2])}
    if lost := sorted({name for name in os.environ if name.startswith("TALLY_")} - passed_on):
        say(f"The service will not see {', '.join(lost)}. Use {settings.home}/config.toml.")
    if dry_run:
        say(f"Would write {wanted.path}:")
        click.echo(wanted.text, nl=False)
        return
    service.install(wanted)
    say(f"Started, for http://{host}:{port}. Its log: {wanted.logs}")


@service_command.command()
def uninstall() -> None:
    """Stop the service and remove it. The board's data stays."""
    say("Removed." if service.uninstall(_service([])) else "It was not installed.")
