"""Task cycles a second, beside release 0.1.0's. The two take turns, each on its own database."""

import os
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest import mock

from tests.bench.measuring import Figure
from tests.bench.throughput import VARIABLES, cycles_a_second, members
from tests.promises.installing import Installed
from tests.support.commands import serving

DRIVERS = ("file", "http", "pipeline")
RELEASE, ROUNDS = "6fb62ec", 5


def run(driver, new_database):
    with ExitStack() as stack:
        release = Installed(RELEASE, Path(stack.enter_context(TemporaryDirectory())))
        with mock.patch.dict(os.environ, VARIABLES, TALLY_DB=new_database()):
            then = stack.enter_context(release.serving("--quiet"))
        now = stack.enter_context(serving("--db", new_database(), "--quiet", env=VARIABLES)).url
        keys = {url: members(url, 16) for url in (now, then)}
        for clients, target in (1, 0), (16, 1.5 * (driver != "file")):
            rates = [
                [cycles_a_second(url, keys[url][:clients]) for url in keys] for _ in range(ROUNDS)
            ]
            medians = map(median, zip(*rates, strict=True))
            yield Figure(f"{clients} clients", *medians, target, "/s", at_least=True)
