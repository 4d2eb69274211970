"""The demo's processes, which know nothing of the user's own board or git settings."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 120
OWN_GIT: dict[str, Any] = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}

Say = Callable[[str], None]


@contextmanager
def tally_process(
    home: Path, *args: str, folder: str = "", **variables: str
) -> Iterator["subprocess.Popen[str]"]:
    """It runs in that `folder` of the home."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TALLY_")}
    own = {"TALLY_HOME": str(home), "TALLY_PROJECT": "demo", "TALLY_MODEL": "none"}
    own["TMPDIR"] = str(home)  # The worker that is killed cannot remove its scratch folder.
    with subprocess.Popen(
        [sys.executable, "-m", "tallyboard", *args],
        cwd=home / folder,
        env=inherited | OWN_GIT | own | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
