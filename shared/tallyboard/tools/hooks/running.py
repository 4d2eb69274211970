"""Running a hook. Whatever goes wrong, the agent that called it must not be held up."""

import json
import os
import signal
import sys
from typing import Any

from tallyboard.core.config import attempts_board
from tallyboard.core.sessions import session_name
from tallyboard.tools.hooks.connection import Connection, read_settings
from tallyboard.tools.hooks.dialects import Event
from tallyboard.tools.hooks.events import Hook

EVENTS = {
    "session-start": ("SessionStart", Hook.session_start),
    "pre-edit": ("PreToolUse", Hook.pre_edit),
    "session-end": ("SessionEnd", Hook.session_end),
}
PRE_COMMIT = "pre-commit"
FLAGS = ("--client", "--url", "--key", "--db", "--home")

MAX_INPUT_BYTES = 32 << 20
PATIENCE_SECONDS = 1.5
COLD_PATIENCE_SECONDS = 8  # Over TLS, a function may have to start first.
FILE_PATIENCE_SECONDS = 8  # A file is never down, and opening it means loading the whole board.


def run_if_plain(words: list[str]) -> None:
    """Run `EVENT [--flag VALUE]…` and exit. Anything else is for the full command to parse."""
    flags, values = words[1::2], words[2::2]
    if len(words) % 2 and words[0] in (*EVENTS, PRE_COMMIT) and set(flags) <= set(FLAGS):
        given = {flag[2:]: value for flag, value in zip(flags, values, strict=True)}
        # Its output is flushed, and the agent need not wait for the interpreter to tidy up.
        os._exit(run(words[0], given.pop("client", "agent"), given))


def run(name: str, label: str, flags: dict[str, Any], verbose: bool = False) -> int:
    """Returns the exit code, which is 0 unless a commit is refused."""
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    try:
        settings = read_settings(flags := flags | attempts_board())
        is_remote = settings.get("url") or "://" in settings["db"]
        patience = PATIENCE_SECONDS if is_remote else FILE_PATIENCE_SECONDS
        if str(settings.get("url")).startswith("https:"):
            patience = COLD_PATIENCE_SECONDS
        signal.setitimer(signal.ITIMER_REAL, 0 if verbose else patience)
        connection = Connection(settings, flags)
        if name == PRE_COMMIT:
            return _refuse_commit(Hook(connection, settings).pre_commit())
        usual_name, act = EVENTS[name]
        if len(given := sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)) > MAX_INPUT_BYTES:
            print(f"The hook's input is over {MAX_INPUT_BYTES >> 20} MiB.", file=sys.stderr)
            return 0
        event = Event(json.loads(given), usual_name)
        connection.act_as(session_name(label, event.session_id))
        if answer := act(Hook(connection, settings), event):
            print(json.dumps(answer), flush=True)
    except Exception:
        if verbose:
            raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return 0


def _refuse_commit(refusals: list[str]) -> int:
    if refusals:
        print(*refusals, "Ask the holder, or wait for the claim to end.", sep="\n", file=sys.stderr)
    return int(bool(refusals))
