"""`tally completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

SHELLS: dict[str, type[ShellComplete]] = {
    "bash": BashComplete,
    "zsh": ZshComplete,
    "fish": FishComplete,
}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(SHELLS)))
@click.pass_context
def completion_command(ctx: click.Context, shell: str) -> None:
    """Print the script that has Tab complete commands, options and their choices.

    Add one line to your shell's start-up file. In zsh, it goes after `compinit`.

    \b
    ~/.bashrc                   eval "$(tally completion bash)"
    ~/.zshrc                    eval "$(tally completion zsh)"
    ~/.config/fish/config.fish  tally completion fish | source
    """
    click.echo(SHELLS[shell](ctx.find_root().command, {}, "tally", "_TALLY_COMPLETE").source())
