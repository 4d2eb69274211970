"""The options that choose a model, the workers that they make, and `tally runtime`."""

import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tallyboard.board.routing.roster import TIERS, load_roster
from tallyboard.client.binding import connection_of
from tallyboard.client.client import Client
from tallyboard.fleet.worker.attempt import Recipe
from tallyboard.fleet.worker.command import environment_for_commands, why_not_runnable
from tallyboard.fleet.worker.loop import Worker
from tallyboard.fleet.worker.policy import Choice, Policy, load_policy
from tallyboard.fleet.worker.worktrees import Worktrees
from tallyboard.tools.cli.commands import Group
from tallyboard.tools.cli.connection import load_settings, say
from tallyboard.tools.cli.options import F
from tallyboard.tools.cli.output import Output, output_options

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
FILE = click.Path(dir_okay=False, path_type=Path)

_POLICY = [
    click.option("--cmd", help="A shell command. It reads its prompt on standard input."),
    click.option("--chat-url", help="An OpenAI-compatible server. Its key is TALLY_CHAT_KEY."),
    click.option("--api", is_flag=True, help="The Anthropic API, with ANTHROPIC_API_KEY."),
    click.option("--model", help="The model of every tier. With --cmd, it is only recorded."),
    *(click.option(f"--{x}", help=f"The {x} tier's model, or else its command.") for x in TIERS),
    click.option(
        "--runtime", type=FILE, help="A policy in TOML. [default: runtime.toml in the home]"
    ),
    click.option(
        "--timeout", type=click.FloatRange(0), help="Seconds for a call or a check. 0 is no limit."
    ),
    click.option(
        "--context-tokens", type=click.IntRange(500, 200_000), help="For a task's inputs."
    ),
    click.option("--max-output-tokens", type=click.IntRange(1), help="For a server's reply."),
]
_RECIPE = [
    click.option("--check", help="A shell command that must pass first. It reads the output."),
    click.option("--revise", is_flag=True, help="Have a run's answer shortened, by one more call."),
    click.option("--roster", type=FILE, help="The lanes, in TOML. [TALLY_ROSTER]"),
    click.option(
        "--lease-seconds",
        "--ttl",
        type=click.IntRange(3, 3600),
        default=30,
        show_default=True,
        help="How long a task waits for a worker that has died.",
    ),
    click.option(
        "--worktree", is_flag=True, help="Work in a new git worktree, and deliver a commit."
    ),
    click.option("--base", default="HEAD", show_default=True, help="The branch for --worktree."),
    click.option("-v", "--verbose", is_flag=True, help="Show the command's standard error."),
]
_POLICY_NAMES = (
    "cmd chat_url api model cheap capable frontier timeout context_tokens max_output_tokens"
)


def policy_options(command: F) -> F:
    for option in reversed(_POLICY):
        command = option(command)
    return command


def worker_options(command: F) -> F:
    """Read them with `WorkerSetup`."""
    for option in reversed(_RECIPE):
        command = option(command)
    return policy_options(command)


def take_policy(options: dict[str, Any]) -> Policy:
    flags = {name: options.pop(name) for name in _POLICY_NAMES.split()}
    return load_policy(load_settings().home, options.pop("runtime"), flags)


class WorkerSetup:
    """Makes workers. It takes its options out of `options`, and checks them before any work."""

    def __init__(self, client: Client, options: dict[str, Any], from_guests: bool = False) -> None:
        policy, check = take_policy(options), options.pop("check")
        if not policy.tiers:
            raise click.UsageError("Give --cmd, --chat-url or --api, or tiers in runtime.toml.")
        scripts = {each.cmd: "--cmd" for each in policy.tiers.values()} | {check: "--check"}
        for script, flag in scripts.items():
            if script is not None and (problem := why_not_runnable(script)):
                raise click.BadParameter(problem, param_hint=flag)
        settings, base = connection_of(client).settings, options.pop("base")
        self.me = client.get_me()
        worktrees = None
        if options.pop("worktree"):
            if any(each.cmd is None for each in policy.tiers.values()):
                raise click.UsageError("--worktree needs a command: a server cannot change files.")
            worktrees = Worktrees(Path.cwd(), base, settings.home, self.me.name)
        self.recipe = Recipe(
            policy=policy,
            roster=load_roster(settings, options.pop("roster")),
            check=check,
            environment=environment_for_commands(settings),
            worktrees=worktrees,
            is_guest=self.me.role == "guest",
            from_guests=from_guests,
            revise=options.pop("revise"),
            verbose=options.pop("verbose"),
        )
        self._client, self._lease_seconds = client, options.pop("lease_seconds")
        self.stop = threading.Event()

    def workers_on(self, queue: dict[str, Any]) -> Callable[[], Worker]:
        """From here on, a signal makes the workers give their tasks back and end."""

        def stop(*_: object) -> None:
            self.stop.set()
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C does not wait.

        for each in STOPPING:
            if signal.getsignal(each) is not signal.SIG_IGN or each != signal.SIGHUP:  # nohup
                signal.signal(each, stop)
        return lambda: Worker(self._client, self.recipe, queue, self._lease_seconds, say, self.stop)


@click.group("runtime", cls=Group)
def runtime_command() -> None:
    """See which models the workers would use."""


@runtime_command.command()
@policy_options
@output_options
def inspect(out: Output, **options: Any) -> None:
    """Show the policy that these flags and the file add up to, and where each part comes from."""
    policy = take_policy(options)
    out.many(policy.choices, Choice, "setting value source")
    if not policy.tiers:
        say("No tier has a model. Give --cmd, --chat-url or --api, or write runtime.toml.")
