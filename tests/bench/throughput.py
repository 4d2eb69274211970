"""Tasks posted, claimed and delivered in a second, beside the best of 1, 16 and 64 clients."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

from tests.bench.measuring import Figure, LeanClient
from tests.support.boards import ACCEPTANCE, OPERATOR_KEY
from tests.support.commands import serving

DRIVERS = ("file", "http")
CLIENTS, SECONDS, ROUNDS = (1, 16, 64), 3, 3
VARIABLES = {"TALLY_OPERATOR_KEY": OPERATOR_KEY, "TALLY_MODEL": "none"}


def members(url, count):
    with closing(LeanClient(url, OPERATOR_KEY)) as operator:
        return [operator.post("/v1/agents", name=f"agent-{n}")["api_key"] for n in range(count)]


def cycles_a_second(url, keys):
    def work(key):
        done = 0
        with closing(LeanClient(url, key)) as agent:
            while time.monotonic() < started + SECONDS:
                task = agent.post("/v1/tasks", title="Work", acceptance=ACCEPTANCE)["id"]
                agent.post(f"/v1/tasks/{task}/claim")
                agent.post(f"/v1/tasks/{task}/deliver", content=task)
                done += 1
        return done

    with ThreadPoolExecutor(len(keys)) as pool:
        started = time.monotonic()
        return sum(pool.map(work, keys)) / (time.monotonic() - started)


def run(driver, new_database):
    with serving("--db", new_database(), "--quiet", env=VARIABLES) as server:
        keys, rates = members(server.url, max(CLIENTS)), defaultdict(list)
        for clients in CLIENTS * ROUNDS:
            rates[clients].append(cycles_a_second(server.url, keys[:clients]))
    peak = max(map(median, rates.values()))
    return [
        Figure(
            f"{clients} clients",
            median(each),
            peak,
            0.8 if clients == 64 else 0,
            "/s",
            at_least=True,
        )
        for clients, each in rates.items()
    ]
