"""How another program is to run this installation of `tally`, on the same board."""

import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tallyboard.core import config
from tallyboard.core.settings import Settings

LAUNCHER = "tally"
"""A script in a clone's git directory, which holds what is personal: paths, and the board."""


def through_launcher(folder: str = ".") -> list[str]:
    """The same words for a whole team. A clone that has no launcher runs plain `tally`."""
    found = f'own=$(git -C "{folder}" rev-parse --path-format=absolute --git-common-dir)/{LAUNCHER}'
    return ["sh", "-c", f'{found}; [ -x "$own" ] || own=tally; exec "$own" "$@"', "tally"]


def launcher_script(words: list[str], flags: list[str]) -> str:
    run = f'exec {shlex.join(words)} "$@" {shlex.join(flags)}'.rstrip()
    return f"#!/bin/sh\n# Written by `tally setup`, for coding agents in this clone.\n{run}\n"


def program(portable: bool) -> list[str]:
    """With `portable` it is plain `tally` where that will do."""
    script = Path(sys.executable).with_name("tally")
    if not script.exists():
        return [sys.executable, "-m", "tallyboard"]
    on_path = shutil.which("tally")
    # A virtual environment is on the PATH only of the shell that activated it.
    is_lasting = on_path and on_path != str(script) and Path(on_path).samefile(script)
    return ["tally" if portable and is_lasting else str(script)]


def board_flags(settings: Settings, flags: Mapping[str, Any]) -> list[str]:
    """What was given by flag or variable, which that program will not see. Never a secret."""
    given = config.overrides(("url", "db", "home"), flags)
    words = ["--home", str(settings.home.resolve())] * ("home" in given)
    if settings.url:
        if "@" not in settings.url and "url" in given:
            words += ["--url", settings.url]
    elif "db" in given and "://" not in settings.db:
        words += ["--db", str(Path(settings.db).expanduser().resolve())]
    return words
