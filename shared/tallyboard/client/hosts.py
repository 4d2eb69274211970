"""Which session a process belongs to.

A coding agent's process is the *host* of its hooks, its MCP server and its shell commands. Only
the hooks are told which session it is running, so they note that under the host's process id.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tallyboard.client.keyring import digest, write_private
from tallyboard.client.processes import Process, ancestors, is_alive

VARIABLE = "TALLY_SESSION"
NO_SESSION = "none"

_SHELL = re.compile(r"(ba|da|a|z|k|fi)?sh")
_LAUNCHERS = ("env", "timeout", "uv", "uvx", "pipx")


class Session(NamedTuple):
    name: str
    sponsor: str = ""
    """A digest of the key that it runs under. A command that is given another is not part of it."""

    @classmethod
    def under(cls, sponsor_key: str, name: str) -> "Session":
        return cls(name, digest(sponsor_key)[:8])

    @classmethod
    def parse(cls, text: str) -> "Session":
        return cls(*text.strip().split(":")[:2])

    def is_under(self, key: str) -> bool:
        return self.sponsor in ("", digest(key)[:8])

    def __str__(self) -> str:
        return ":".join(self)


class Host:
    def __init__(self, home: Path, process: Process) -> None:
        self.id = f"{process.pid}-{process.started}"
        self.is_a_terminal = bool(_SHELL.fullmatch(Path(process.words[0]).name.lstrip("-")))
        self.path = home / "sessions" / f"{self.id}.host"

    @classmethod
    def of_this_process(cls, home: Path) -> "Host":
        hosts = (each for each in ancestors() if not _only_launches(each))
        return cls(home, next(hosts, Process(os.getpid(), "0", [""])))

    def session(self) -> Session | None:
        with suppress(FileNotFoundError):
            return Session.parse(self.path.read_text())
        return None

    def note(self, session: Session) -> None:
        if not self.is_a_terminal:  # Someone is trying a hook or the server by hand.
            write_private(self.path, str(session))

    def forget(self, session: Session) -> None:
        if self.session() == session:
            self.path.unlink(missing_ok=True)


def _only_launches(process: Process) -> bool:
    name = Path(process.words[0]).name
    runs_a_line = any(re.fullmatch(r"-\w*c", word) for word in process.words)
    return name in _LAUNCHERS or bool(_SHELL.fullmatch(name) and runs_a_line)


def enclosing_session(home: Path) -> Session | None:
    """The session that a shell command was started in, if any."""
    named = os.environ.get(VARIABLE, "").strip()
    if named and named.count(":") < 2:
        return None if named == NO_SESSION else Session.parse(named)
    if any((home / "sessions").glob("*.host")):
        for host in (Host(home, each) for each in ancestors()):
            # A hook's variable names its host, since an agent that another starts inherits it.
            if named.endswith(f":{host.id}"):
                break
            if session := host.session():
                return session
    return Session.parse(named) if named else None


def forget_dead_hosts(home: Path) -> None:
    for path in (home / "sessions").glob("[0-9]*-*.[hl]*"):
        if path.suffix in (".host", ".lock") and not is_alive(int(path.name.split("-")[0])):
            path.unlink(missing_ok=True)
