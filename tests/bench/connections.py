"""A claim on `tally serve` beside 1,000 connections that get on with nothing.

The claims take turns between two servers, only one of which has the crowd.
"""

import time
from contextlib import ExitStack
from urllib.parse import urlsplit

from tests.bench.long_polls import join
from tests.bench.measuring import Figure, Stopwatch
from tests.support.boards import ACCEPTANCE, OPERATOR_KEY
from tests.support.commands import serving
from tests.support.crowds import SENT, crowd, long_poll

DRIVERS = ("file",)
CROWD, ROUNDS = 1000, 300


def run(driver, new_database):
    with ExitStack() as stack:
        variables = {"TALLY_OPERATOR_KEY": OPERATOR_KEY}
        urls = {
            name: stack.enter_context(serving("--quiet", "--db", new_database(), env=variables)).url
            for name in ("quiet", "crowded")
        }
        workers = {name: join(stack, url, "worker") for name, url in urls.items()}
        crowds = {kind: [sent] * CROWD for kind, sent in SENT.items()}
        register = join(stack, urls["crowded"], "sponsor").post
        keys = [register("/v1/agents", name=f"waiter-{n}")["api_key"] for n in range(CROWD)]
        crowds["long polls"] = map(long_poll, keys)
        for kind, requests in crowds.items():
            watch = Stopwatch()
            with ExitStack() as held:
                crowd(held, urlsplit(urls["crowded"]).port, requests)
                time.sleep(3)
                for _ in range(ROUNDS):
                    for name, worker in workers.items():
                        task = worker.post("/v1/tasks", title="Work", acceptance=ACCEPTANCE)["id"]
                        watch.time(name, worker.post, f"/v1/tasks/{task}/claim")
            yield Figure(kind, watch["crowded"], watch["quiet"], 2)
