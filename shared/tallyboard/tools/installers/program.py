"""How another program is to run this installation of `tally`, on the same board."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tallyboard.core import config
from tallyboard.core.settings import Settings


def program(portable: bool) -> list[str]:
    """With `portable` it is plain `tally` where that will do, so that a team can share the file."""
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
