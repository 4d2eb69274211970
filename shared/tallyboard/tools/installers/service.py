"""`tally serve` or `tally up` as a systemd user unit or a launchd agent."""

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
{more}
[Install]
WantedBy=default.target
"""
# `mixed` tells only `tally up` to stop, so that its workers can save their agents' work first.
IN_A_FOLDER = """\
WorkingDirectory={folder}
Environment={path}
KillMode=mixed
"""


@dataclass(frozen=True)
class Service:
    path: Path
    text: str
    start: list[list[str]]
    stop: list[str]
    logs: str


@dataclass(frozen=True)
class Job:
    command: list[str]
    name: str = NAME
    folder: Path | None = None
    """Where it runs. It then gets the present PATH too, to find the user's agents and tools."""


def systemd(job: Job) -> Service:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
    control, name, more = ["systemctl", "--user"], job.name, ""
    if job.folder:
        if not str(job.folder).isprintable():
            raise TallyError("INVALID_BODY", "systemd cannot run in a folder with such a name.")
        path = _unit_word(f"PATH={os.environ.get('PATH', '')}").replace("$$", "$")
        more = IN_A_FOLDER.format(folder=str(job.folder).replace("%", "%%"), path=path)
    return Service(
        folder / f"{name}.service",
        UNIT.format(command=" ".join(map(_unit_word, job.command)), more=more),
        [[*control, "daemon-reload"], [*control, "enable", name], [*control, "restart", name]],
        [*control, "disable", "--now", name],
        f"journalctl --user -u {name}",
    )


def launchd(job: Job) -> Service:
    library, domain = Path.home() / "Library", f"gui/{os.getuid()}"
    path, log = library / f"LaunchAgents/{job.name}.plist", str(library / f"Logs/{job.name}.log")
    agent: dict[str, object] = {
        "Label": job.name,
        "ProgramArguments": job.command,
        "KeepAlive": True,
        "RunAtLoad": True,
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    if job.folder:
        agent["WorkingDirectory"] = str(job.folder)
        agent["EnvironmentVariables"] = {"PATH": os.environ.get("PATH", "")}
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
            raise TallyError("UNAVAILABLE", f"{problem} Keep it running some other way.")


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
