"""Verifying 1,000,000 entries beside reading and hashing them; a proof, beside one of 1,000."""

import os
import random
import subprocess
import sys
from pathlib import Path

from tallyboard import Client
from tallyboard.tools.auditing.timing import build, time_reading, time_verifying
from tests.bench.measuring import Figure, Stopwatch

DRIVERS = ("file",)
SMALL, LARGE, BODY_BYTES = 1000, 1_000_000, 200
PEAK = """
import sys
from pathlib import Path
from tallyboard.tools.cli.main import tally
tally(["ledger", "verify", *sys.argv[1:]], standalone_mode=False)
print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""


def run(driver, new_database):
    homes = {size: Path(os.environ["TALLY_HOME"], str(size)) for size in (SMALL, LARGE)}
    paths = {size: build(home, size, BODY_BYTES) for size, home in homes.items()}
    pairs = [(time_verifying(paths[LARGE], "bodies"), time_reading(paths[LARGE])) for _ in range(3)]
    verifying, reading = sorted(pairs, key=lambda pair: pair[0] / pair[1])[1]
    printed = subprocess.check_output([sys.executable, "-c", PEAK, "--home", homes[LARGE]])
    watch, chance = Stopwatch(), random.Random(1)
    with Client(home=homes[SMALL]) as small, Client(home=homes[LARGE]) as large:
        for _ in range(500):
            for size, client in (SMALL, small), (LARGE, large):
                watch.time(size, client.get_proof, seq=chance.randint(1, size))
    return [
        Figure("chain and bodies", verifying, reading, 4),
        Figure("peak memory", int(printed.split()[-1]) / 1024, 200, 1, "MB"),
        Figure("proof", watch[LARGE], watch[SMALL], 2),
    ]
