"""`tally serve` as a systemd user unit or a launchd agent."""

import os
import plistlib
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tallyboard.core.errors import TallyError

NAME = "tallyboard"

UNIT = """\
[Unit]
Description=Tallyboard

[Service]
ExecStart={command}
Restart=always
RestartSec=2

[Install]
WantedBy=default.target
"""


@dataclass(frozen=True)
class Service:
    path: Path
    text: str
    start: list[list[str]]
    stop: list[str]
    logs: str


def systemd(command: list[str]) -> Service:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
    control = ["systemctl", "--user"]
    return Service(
        folder / f"{NAME}.service",
        UNIT.format(command=" ".join(map(_unit_word, command))),
        [[*control, "daemon-reload"], [*control, "enable", NAME], [*control, "restart", NAME]],
        [*control, "disable", "--now", NAME],
        f"journalctl --user -u {NAME}",
    )


def launchd(command: list[str]) -> Service:
    library, domain = Path.home() / "Library", f"gui/{os.getuid()}"
    path, log = library / f"LaunchAgents/{NAME}.plist", str(library / f"Logs/{NAME}.log")
    agent = {
        "Label": NAME,
        "ProgramArguments": command,
        "KeepAlive": True,
        "RunAtLoad": True,
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    start, stop = (["launchctl", verb, domain, str(path)] for verb in ("bootstrap", "bootout"))
    return Service(path, plistlib.dumps(agent).decode(), [start], stop, log)


def _unit_word(word: str) -> str:
    for special, escaped in ("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%"), ("$", "$$"):
        word = word.replace(special, escaped)
    return f'"{word}"'


def install(service: Service) -> None:
    uninstall(service)
    service.path.parent.mkdir(parents=True, exist_ok=True)
    service.path.write_text(service.text, encoding="utf-8")
    for command in service.start:
        if problem := _run(command):
            service.path.unlink()
            raise TallyError("UNAVAILABLE", f"{problem} Run `tally serve` some other way.")


def uninstall(service: Service) -> bool:
    if not service.path.exists():
        return False
    _run(service.stop)  # It may not be running.
    service.path.unlink()
    return True


def _run(command: list[str]) -> str | None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        return f"This machine has no {command[0]}."
    return f"`{' '.join(command)}` failed: {done.stderr.strip()}" if done.returncode else None
