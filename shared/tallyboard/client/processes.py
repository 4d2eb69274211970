"""This process's ancestors. psutil would do, but importing it takes most of a hook's time."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Process(NamedTuple):
    pid: int
    started: str
    """Tells it from an earlier process with the same id."""
    words: list[str]


def ancestors() -> Iterator[Process]:
    """The parent first, as far up as may be seen."""
    pid = os.getppid()
    with suppress(OSError, ValueError):
        while pid:
            parent, started, words = (_from_proc if sys.platform == "linux" else _from_ps)(pid)
            yield Process(pid, started, words)
            pid = parent


def _from_proc(pid: int) -> tuple[int, str, list[str]]:
    stat, words = (os.fsdecode(Path(f"/proc/{pid}/{x}").read_bytes()) for x in ("stat", "cmdline"))
    fields = stat.rpartition(")")[2].split()
    return int(fields[1]), fields[19], words.split("\0")


def _from_ps(pid: int) -> tuple[int, str, list[str]]:
    command = ["/bin/ps", "-o", "ppid=", "-o", "lstart=", "-o", "args=", "-p", str(pid)]
    printed = subprocess.run(command, capture_output=True, env={"LC_ALL": "C"}).stdout
    parent, _, _, day, time, _, *words = os.fsdecode(printed).split()
    return int(parent), day + time.replace(":", ""), words


def is_alive(pid: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):  # Another user's has taken its id.
        os.kill(pid, 0)
        return True
    return False
