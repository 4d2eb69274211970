"""The `tally` command."""

import gc
import os
import sys

from tallyboard.core import config


def start_quickly() -> None:
    # Importing makes many objects and little garbage, so the default of 700 only wastes time.
    gc.set_threshold(50_000)
    # httpx imports its own command line, with much of rich and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def main() -> None:
    start_quickly()
    # A hook runs before every edit, so it goes round click, which is slow to import.
    if sys.argv[1:2] == ["hook"]:
        from tallyboard.tools.hooks.running import run_if_plain

        run_if_plain(sys.argv[2:])
    if sys.argv[1:2] == ["task"]:
        # Looking for plugins reads every installed package's metadata. Only `task` skips that,
        # since other commands would pass the variable on to the user's own programs.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
        config.describes_fields = bool({"-h", "--help"} & set(sys.argv))
    from tallyboard.tools.cli.main import main as run_command

    try:
        run_command()
    finally:
        gc.freeze()  # Or the exit spends a fifth of a short command's time collecting garbage.


if __name__ == "__main__":
    main()
