"""What the tests and benchmarks need of the machine, and what they must not take from it."""

import os
import shutil

import pytest


def lacking(advice):
    """Skip a test whose tool is missing. CI installs them all, so there it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)


def need_bubblewrap():
    if not shutil.which("bwrap"):
        lacking("bubblewrap is not installed, so the sandbox was not tested.")


def forget_settings():
    """Keep a script away from the developer's own board."""
    for name in [name for name in os.environ if name.startswith("TALLY_")]:
        del os.environ[name]
