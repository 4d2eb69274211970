"""A release's own code, taken from its commit and run where today's cannot be imported."""

import json
import re
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

from tests.support.machine import lacking

REPOSITORY = Path(__file__).parents[2]
SOURCE_ROOTS = ("shared", "functions", "infra", "site", ".")


class Installed:
    def __init__(self, commit, folder, repository=REPOSITORY):
        self.source = folder / "source"
        self.source.mkdir(parents=True)
        subprocess.run(
            ["tar", "-x"], input=_archive(commit, repository), cwd=self.source, check=True
        )
        environment = folder / "venv"
        venv.create(environment, symlinks=True)
        # Python reads no `.pth` file in a folder that one names, so the libraries come without
        # the editable install of today's code.
        libraries = [each for each in sys.path if each.endswith("-packages")]
        paths = [*(str(self.source / root) for root in SOURCE_ROOTS), *libraries]
        packages = sysconfig.get_path("purelib", "venv", {"base": str(environment)})
        Path(packages, "release.pth").write_text("\n".join(paths) + "\n")
        self.command = [str(environment / "bin" / "python"), "-I"]

    def python(self, *args, code=0):
        command = [*self.command, *map(str, args)]
        done = subprocess.run(command, input="", capture_output=True, text=True, timeout=300)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def tally(self, *args, code=0):
        return self.python("-m", "tallyboard", *args, code=code)

    def tally_json(self, *args):
        return json.loads(self.tally(*args, "--format", "json").stdout)

    @contextmanager
    def serving(self, *flags):
        """Its `tally serve` on a free port, as a URL."""
        command = [*self.command, "-m", "tallyboard", "serve", "--port", "0", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield re.search(r"http://\S+", server.stdout.readline())[0]
            finally:
                server.terminate()


def _archive(commit, repository):
    done = subprocess.run(["git", "archive", commit], cwd=repository, capture_output=True)
    if done.returncode:
        lacking(
            f"A release's commit, {commit}, cannot be read: {done.stderr.decode().strip()}. "
            "In a shallow clone, `git fetch --unshallow` gets it."
        )
    return done.stdout
