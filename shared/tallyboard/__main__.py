"""The `tally` command."""

import gc
import sys


def main() -> None:
    # A hook runs before every edit, so it goes round click, which is slow to import.
    if sys.argv[1:2] == ["hook"]:
        from tallyboard.tools.hooks.running import run_if_plain

        run_if_plain(sys.argv[2:])
    from tallyboard.tools.cli.main import main as run_command

    try:
        run_command()
    finally:
        gc.freeze()  # Or the exit spends a fifth of a short command's time collecting garbage.


if __name__ == "__main__":
    main()
