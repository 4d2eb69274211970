"""The command classes, which give every command the connection options."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from tallyboard.core.errors import nearest

Loader = Callable[[str], click.Command]
"""Makes the command of a name."""

CONNECTION = {
    "url": "The board's URL [TALLY_URL]. Without one, work on the database.",
    "key": "Your key [TALLY_KEY].",
    "db": "A file, or a libSQL URL [TALLY_DB].",
    "home": "The folder for config, keys and data [TALLY_HOME].",
    "operator": "Act as the operator.",
}


def _keep(ctx: click.Context, option: click.Parameter, value: Any) -> None:
    if value:
        ctx.meta.setdefault("connection", {})[option.opts[0][2:]] = value


def _add_connection(command: click.Command, hidden: bool) -> None:
    taken = {flag for parameter in command.params for flag in parameter.opts}
    command.params += [
        click.Option(
            [f"--{name}", f"connection_{name}"],
            is_flag=name == "operator",
            help=text,
            hidden=hidden,
            expose_value=False,
            callback=_keep,
        )
        for name, text in CONNECTION.items()
        if f"--{name}" not in taken  # `task deliver --url` is the delivery's.
    ]


class Command(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _add_connection(self, hidden=True)


class Group(click.Group):
    command_class = Command
    shows_connection = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _add_connection(self, hidden=not self.shows_connection)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # In the order of use, not of the alphabet.

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing:
            ctx.fail(f"There is no command {args[0]!a}.{nearest(args[0], names)}")
        return super().resolve_command(ctx, args)


class LazyGroup(Group):
    """Makes a command only when it is asked for, since its options come from a request's model."""

    def __init__(self, *args: Any, loaders: Mapping[str, Loader], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._loaders = loaders

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._loaders)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return self._loaders[name](name) if name in self._loaders else None


class DefaultGroup(Group):
    """Runs its `default` command when the arguments name none."""

    def __init__(self, *args: Any, default: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._default = default

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_named = any(name in args for name in (*self.commands, *ctx.help_option_names))
        return super().parse_args(ctx, args if is_named else [self._default, *args])
