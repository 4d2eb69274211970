"""Running the user's command so that it can always be stopped, with all that it started."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tallyboard.core.kernel.identity import role_of
from tallyboard.core.settings import Settings
from tallyboard.core.store.locations import is_remote
from tallyboard.core.terminal import inert

VARIABLES = (
    "TALLY_TASK_ID",
    "TALLY_RESULT",
    "TALLY_OUTPUT",
    "TALLY_PURPOSE",
    "TALLY_TIER",
    "TALLY_CHAT_KEY",
)
"""The worker's own variables, which are not settings."""

TAIL_BYTES = 2000
GRACE_SECONDS = 2
POLL_SECONDS = 0.05

# Leads the command's process group, and reads a pipe that only the worker holds. However the
# worker ends, even by SIGKILL, the pipe closes and the whole group dies.
WATCHDOG = ["/bin/sh", "-c", "trap '' TERM HUP; read _; kill -KILL 0"]


class AttemptFailed(Exception):
    """The message is left on the task for whoever tries next."""


class TimedOut(Exception):
    pass


@dataclass(frozen=True)
class Run:
    label: str
    script: str
    """The user's own words, for the shell. No text from a task may be added to it."""
    folder: Path
    environment: Mapping[str, str]
    stdin: Path
    stdout: Path | None
    """Without one, the output joins the errors."""
    timeout: float | None
    echo: bool


def run(command: Run, watch: Callable[[], None]) -> None:
    """Run to a successful end, or raise. `watch` is called often, and raises to stop the run."""
    tail = bytearray()
    try:
        code = _run(command, watch, tail)
    except TimedOut:
        outcome = f"timed out after {command.timeout:g} s"
    else:
        if code == 0:
            return
        outcome = f"exited with status {code}" if code > 0 else f"was killed by signal {-code}"
    printed = command.stdout.read_bytes()[-TAIL_BYTES // 2 :] if command.stdout else b""
    said = [inert(each.decode(errors="replace")).strip() for each in (printed, tail)]
    raise AttemptFailed("\n".join(filter(None, [f"The {command.label} {outcome}.", *said])))


def _run(command: Run, watch: Callable[[], None], tail: bytearray) -> int:
    deadline = time.monotonic() + (command.timeout or float("inf"))
    errors_out, errors_in = os.pipe()
    reader = threading.Thread(target=_keep_tail, args=[errors_out, tail, command.echo], daemon=True)
    reader.start()
    try:
        with _started(command, errors_in) as (process, ended):
            while not ended.wait(POLL_SECONDS):
                watch()
                if time.monotonic() > deadline:
                    raise TimedOut
        watch()
        return process.returncode
    finally:
        os.close(errors_in)
        reader.join(1)  # Something that left the process group may hold the pipe for good.


@contextmanager
def _started(
    command: Run, errors: int
) -> Iterator[tuple[subprocess.Popen[bytes], threading.Event]]:
    with (
        subprocess.Popen(WATCHDOG, stdin=subprocess.PIPE, process_group=0, env={}) as watchdog,
        command.stdin.open("rb") as stdin,
        _output(command.stdout, errors) as stdout,
    ):
        process = subprocess.Popen(
            command.script,
            shell=True,
            cwd=command.folder,
            env=command.environment,
            stdin=stdin,
            stdout=stdout,
            stderr=errors,
            process_group=watchdog.pid,
        )
        ended = threading.Event()

        def wait() -> None:
            process.wait()
            ended.set()

        threading.Thread(target=wait, daemon=True).start()
        try:
            yield process, ended
        finally:
            with suppress(ProcessLookupError, PermissionError):
                if not ended.is_set():
                    os.killpg(watchdog.pid, signal.SIGTERM)
                    ended.wait(GRACE_SECONDS)
                os.killpg(watchdog.pid, signal.SIGKILL)
            process.kill()
            ended.wait()


def _output(path: Path | None, errors: int) -> IO[bytes]:
    return path.open("wb") if path else os.fdopen(os.dup(errors), "wb")


def _keep_tail(pipe: int, tail: bytearray, echo: bool) -> None:
    with os.fdopen(pipe, "rb", buffering=0) as errors:
        while chunk := errors.read(65536):
            tail += chunk
            del tail[:-TAIL_BYTES]
            if echo:
                print(inert(chunk.decode(errors="replace")), end="", file=sys.stderr, flush=True)


def why_not_runnable(script: str) -> str | None:
    """A command that cannot start would spend an attempt on every task."""
    first = re.match(r"\s*([\w./-]+)(?:\s+(?!\()|$)", script)
    if not script.strip():
        return "it is empty."
    if subprocess.run(["/bin/sh", "-n", "-c", script], capture_output=True).returncode:
        return "it is not valid shell. Check its quotes."
    return f"`{first[1]}` was not found." if first and not _finds(first[1]) else None


def _finds(program: str) -> bool:
    lookup = ["/bin/sh", "-c", 'command -v "$1"', "sh", program]
    return subprocess.run(lookup, capture_output=True).returncode == 0


def environment_for_commands(settings: Settings) -> dict[str, str]:
    """This process's environment without the board's secrets, under whatever name they are."""
    secrets = [settings.operator_key, settings.secret, settings.db_token]
    secrets += [settings.key] if settings.key and not role_of(settings.key) else []
    secrets += [settings.db] if is_remote(settings.db) else []
    for path in settings.operator_key_file, settings.secret_file:
        with suppress(OSError):
            secrets.append(path.read_text(encoding="utf-8-sig").strip())
    withheld = {"TALLY_OPERATOR_KEY", "TALLY_SECRET", "TALLY_DB_TOKEN"}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in withheld and not any(_holds(value, secret) for secret in secrets if secret)
    }


def _holds(value: str, secret: str) -> bool:
    return secret in value if len(secret) >= 16 else secret == value
