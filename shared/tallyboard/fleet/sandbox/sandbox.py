"""Starting a command inside bubblewrap, or inside a wrapper of the user's."""

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tallyboard.fleet.command import Launch
from tallyboard.fleet.faults import MachineFault
from tallyboard.fleet.sandbox.variables import for_a_wrapper, harmless, passed_on
from tallyboard.fleet.sandbox.view import Mount, shown, view

# Its own session keeps a command from typing into the user's terminal. The network stays shared.
ISOLATED = """--unshare-user --unshare-pid --unshare-ipc --cap-drop ALL --new-session
    --die-with-parent --dev /dev --proc /proc --tmpfs /tmp --tmpfs /var/tmp"""
TRIAL_SECONDS = 300  # A wrapper may have an image to fetch.
OTHERWISE = "Or give a wrapper command as `sandbox` in tally.toml, or run with --no-sandbox."


@dataclass(frozen=True)
class Sandbox:
    wrapper: str | None
    checkout: Path
    """A wrapper runs there, where no agent can have changed it."""
    hidden: tuple[Path, ...]
    variables: tuple[str, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()

    @property
    def listed(self) -> list[Mount]:
        """One tally.toml serves many machines, so a path that this one lacks is left out."""
        mounts = [*map(shown, self.readable), *(shown(path, True) for path in self.writable)]
        return [each for each in mounts if each.target.exists()]

    def launch(
        self, inside: Launch, own: Mapping[str, str], mounts: list[Mount], starter: Path
    ) -> Launch:
        """`own` are variables that it gets however they look. `starter` is a file to write."""
        outside = for_a_wrapper(inside.environment) if self.wrapper else {}
        variables = passed_on(inside.environment, self.variables) | {"TMPDIR": "/tmp", **own}
        lines = [
            *(f"unset {name}" for name in outside if name.isidentifier()),
            *(f"export {k}={shlex.quote(v)}" for k, v in variables.items() if _is_a_name(k)),
            f"cd {shlex.quote(str(inside.folder))} && exec {shlex.join(inside.words)}\n",
        ]
        starter.touch(0o600)
        starter.write_text("\n".join(lines), errors="surrogateescape")
        words, mounts = ["/bin/sh", str(starter)], [*self.listed, *mounts, shown(starter)]
        environment = harmless(inside.environment) | outside
        if not self.wrapper:
            mounts = view(inside.environment, inside.words[-1], self.hidden, mounts)
            return Launch([*_bubblewrap(mounts), *words], Path("/"), environment)
        environment["TALLY_MOUNTS"] = "\n".join(
            f"{x.source}:{x.target}:{'rw' if x.is_writable else 'ro'}"
            for x in sorted(mounts, key=lambda each: len(each.target.parts))
        )
        wrapped = ["/bin/sh", "-c", f'{self.wrapper} "$@"', "sh", *words]
        return Launch(wrapped, self.checkout, environment)

    def try_out(self, environment: Mapping[str, str]) -> None:
        """Raises, with the step to take, unless a command can run in it."""
        with TemporaryDirectory(prefix="tally-") as name:
            (folder := Path(name).resolve() / "inside").mkdir()
            inside = Launch(["/bin/sh", "-c", ": > ran"], folder, environment)
            launch = self.launch(inside, {}, [shown(folder, True)], folder.with_name("start"))
            try:
                said = subprocess.run(
                    launch.words,
                    cwd=launch.folder,
                    env=launch.environment,
                    input=b"",
                    capture_output=True,
                    timeout=TRIAL_SECONDS,
                ).stderr.decode(errors="replace")
            except subprocess.TimeoutExpired:
                said = f"It had not ended after {TRIAL_SECONDS} s."
            if (folder / "ran").exists():
                return
        step = f"Allow unprivileged user namespaces for bubblewrap. {OTHERWISE}"
        if self.wrapper:
            step = "The wrapper must run its arguments, with each line of $TALLY_MOUNTS mounted."
        raise MachineFault(f"The sandbox does not work here. {said.strip()[-500:]}\n{step}")


def _is_a_name(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII))


def _bubblewrap(mounts: list[Mount]) -> list[str]:
    if not (program := shutil.which("bwrap")):
        step = "Install the package `bubblewrap`." if sys.platform == "linux" else "Use Linux."
        raise MachineFault(f"The sandbox needs bubblewrap, which is not here. {step} {OTHERWISE}")
    words, empty = [program, *ISOLATED.split()], {Path("/")}
    for target, source, is_writable in mounts:
        if source:
            words += ["--bind" if is_writable else "--ro-bind", str(source), str(target)]
            empty.discard(target)
        elif target.is_dir():
            words += ["--tmpfs", str(target)]
            empty.add(target)
        else:
            words += ["--ro-bind", "/dev/null", str(target)]
    return [*words, *(word for path in empty for word in ("--remount-ro", str(path))), "--"]
