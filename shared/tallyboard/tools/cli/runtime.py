"""The options that choose a model, the workers that they make, and `tally runtime`."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from tallyboard.board.routing.roster import TIERS, load_roster
from tallyboard.client.binding import connection_of
from tallyboard.client.client import Client
from tallyboard.client.hosts import VARIABLE as SESSION_VARIABLE
from tallyboard.client.keyring import digest
from tallyboard.core.terminal import inert
from tallyboard.fleet.command import environment_for_commands, why_not_runnable
from tallyboard.fleet.config import FILE_NAME, Config, Work
from tallyboard.fleet.faults import TRY_LATER, MachineFault, RemoteDown
from tallyboard.fleet.masking import Mask, secrets_in_environment
from tallyboard.fleet.members import as_program, machine_name
from tallyboard.fleet.troubles import Trouble
from tallyboard.fleet.worker.log import forget_old_logs
from tallyboard.fleet.worker.loop import Worker
from tallyboard.fleet.worker.outages import FIRST_PAUSE, LONGEST_PAUSE, Outages
from tallyboard.fleet.worker.policy import KINDS, Choice, Policy, load_policy
from tallyboard.fleet.worker.recipe import Recipe
from tallyboard.fleet.worker.scratch import remove_abandoned_scratch
from tallyboard.fleet.workspace.base import Base, checkouts_config, configured_base, repository_at
from tallyboard.fleet.workspace.workspaces import Workspaces
from tallyboard.tools.cli.commands import Group
from tallyboard.tools.cli.connection import default_project, load_settings, say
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
    click.option(
        "--no-free-tries", is_flag=True, help="Charge every failure to its task, and never pause."
    ),
    click.option(
        "--first-pause",
        type=click.FloatRange(0, LONGEST_PAUSE),
        default=FIRST_PAUSE,
        show_default=True,
        help="Seconds to pause for an outage. It doubles each time.",
    ),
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


def take_policy(options: dict[str, Any], work: Work | None) -> Policy:
    """`work` is that of tally.toml, which flags beat."""
    flags = {name: options.pop(name) for name in _POLICY_NAMES.split()}
    if work and flags["timeout"] is None:
        flags["timeout"] = work.timeout
    is_chosen = any(flags[name] not in (None, False) for name in KINDS) or options["runtime"]
    if work and not is_chosen:
        flags["cmd"] = work.cmd
    return load_policy(load_settings().home, options.pop("runtime"), flags)


def stop_on_signals(stop: threading.Event) -> None:
    def end(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C does not wait.

    for each in STOPPING:
        if signal.getsignal(each) is not signal.SIG_IGN or each != signal.SIGHUP:  # nohup
            signal.signal(each, end)


@contextmanager
def trying_later(
    advice: str | None = None, faults: type[MachineFault] = MachineFault
) -> Iterator[None]:
    """Exit with 75 if this machine proves unable to work."""
    try:
        yield
    except faults as fault:
        say("\n".join(filter(None, [f"Error: {inert(fault.message)}", advice])))
        raise click.exceptions.Exit(TRY_LATER) from None


class WorkerSetup:
    """Makes workers. It takes its options out of `options`, and checks them before any work."""

    def __init__(self, user: Client, options: dict[str, Any], from_guests: bool = False) -> None:
        settings = connection_of(user).settings
        self.base = _find_base(settings.home, options.pop("worktree"), options.pop("base"))
        with trying_later(faults=RemoteDown):
            self.config = _read_config(self.base) if self.base else None
        work = self.config.work if self.config else None
        policy = take_policy(options, work)
        _check_commands(policy, options["check"], work, in_worktrees=self.base is not None)
        self.client, environment = user, environment_for_commands(settings)
        if self.base and self.config:
            program = as_program(user, "worker", str(self.base.repository.common_dir))
            self.client, session = click.get_current_context().with_resource(program)
            environment |= {SESSION_VARIABLE: str(session)} if session else {}
        self.me = self.client.get_me()
        if self.base:
            self.base.repository.agent = self.me.name
        self.recipe = Recipe(
            policy=policy,
            roster=load_roster(settings, options.pop("roster")),
            check=options.pop("check"),
            environment=environment,
            mask=Mask(secrets_in_environment(os.environ)),
            home=settings.home,
            workspaces=Workspaces(self.base, settings.home) if self.base else None,
            is_guest=self.me.role == "guest",
            from_guests=from_guests,
            revise=options.pop("revise"),
            verbose=options.pop("verbose"),
            free_tries=not options.pop("no_free_tries"),
        )
        self.lease_seconds = options.pop("lease_seconds")
        self._first_pause = options.pop("first_pause")
        self.stop = threading.Event()

    def workers_on(
        self, queue: dict[str, Any], tell: Callable[[str], None] = say
    ) -> Callable[[], Worker]:
        """From here on, a signal makes the workers give their tasks back and end."""
        recipe, project = self.recipe, queue.get("project")
        forget_old_logs(recipe.home)
        remove_abandoned_scratch()
        if self.base and not recipe.is_guest:
            record_landing(self.client, project or default_project(self.client), self.base)
        kind = f"{connection_of(self.client).key} {project} {recipe.policy.tiers} {recipe.check}"
        outages = Outages(recipe.home / "outages" / f"{digest(kind)}.json", self._first_pause)
        trouble = Trouble(self.client, machine_name("worker", f"{self.me.name} {project}"), project)
        if not outages.is_on:
            trouble.clear()
        if recipe.workspaces:
            recipe.workspaces.recover()
            recipe.workspaces.tidy(self.client)
        stop_on_signals(self.stop)
        return lambda: Worker(
            self.client, recipe, queue, self.lease_seconds, outages, trouble, tell, self.stop
        )


def configured_work() -> tuple[Work | None, bool]:
    """The [work] of this repository's tally.toml, and whether that also has [land]."""
    base = configured_base(Path.cwd(), load_settings().home)
    config = base.fetch().config if base else None
    return (config.work, config.land is not None) if config else (None, False)


def record_landing(client: Client, project: str | None, base: Base) -> None:
    """Under `[land]`, the board must know that the project lands before any work is taken."""
    tip = base.last_seen()
    if project and tip.config and (land := tip.config.land):
        name = f"{land.remote}/{land.base}" if land.remote else land.base
        review = land.review if tip.is_committed and name == str(base) else "human"
        client.start_landing(project=project, base=name, review=review)


def _find_base(home: Path, wants_worktrees: bool, name: str) -> Base | None:
    if not (wants_worktrees or configured_base(Path.cwd(), home)):
        return None
    return Base.find(repository_at(Path.cwd(), home), name)


def _read_config(base: Base) -> Config | None:
    """It also finds out now, and not after an agent's work, whether this machine can push."""
    tip = base.fetch()
    if base.remote:
        base.remote.try_pushing(tip.commit)
    if tip.is_committed and checkouts_config(base.repository) not in (None, tip.config):
        say(f"{FILE_NAME} differs from the one on {base}, which is the one in force.")
    return tip.config


def _check_commands(
    policy: Policy, check: str | None, work: Work | None, in_worktrees: bool
) -> None:
    if not policy.tiers:
        raise click.UsageError(
            f"Give --cmd, --chat-url or --api, or `cmd` in {FILE_NAME}, or tiers in runtime.toml."
        )
    scripts = {each.cmd: "--cmd" for each in policy.tiers.values()} | {check: "--check"}
    for script, flag in scripts.items():
        if script is not None and (problem := why_not_runnable(script)):
            where = f"`cmd` in {FILE_NAME}" if work and script == work.cmd else flag
            raise click.BadParameter(problem, param_hint=where)
    if in_worktrees and any(each.cmd is None for each in policy.tiers.values()):
        raise click.UsageError("--worktree needs a command: a server cannot change files.")


@click.group("runtime", cls=Group)
def runtime_command() -> None:
    """See which models the workers would use."""


@runtime_command.command()
@policy_options
@output_options
def inspect(out: Output, **options: Any) -> None:
    """Show the policy that these flags and the file add up to, and where each part comes from."""
    base = configured_base(Path.cwd(), load_settings().home)
    config = base and base.last_seen().config
    policy = take_policy(options, config.work if config else None)
    out.many(policy.choices, Choice, "setting value source")
    if not policy.tiers:
        say("No tier has a model. Give --cmd, --chat-url or --api, or write runtime.toml.")
