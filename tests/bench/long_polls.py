"""How late a long poll returns, with 100 others waiting on `tally serve`.

It is the worst of 30, from sending a post to the poll's answer, against the time that is allowed.
"""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from tests.bench.measuring import Figure, LeanClient
from tests.support.boards import OPERATOR_KEY
from tests.support.commands import serving
from tests.support.emulated import share_bundles, start_emulator

DRIVERS = ("file", "http")
WAITERS = 100
WAKINGS = 30


def join(stack, url, name):
    with closing(LeanClient(url, OPERATOR_KEY)) as operator:
        key = operator.post("/v1/agents", name=name)["api_key"]
    return stack.enter_context(closing(LeanClient(url, key)))


def keep_waiting(client):
    cursor = 0
    with suppress(Exception):  # Until the server stops.
        while True:
            cursor = client.get(f"/v1/events?wait=25&cursor={cursor}")["next_cursor"]


def worst_delay(stack, url):
    sender, listener, dice = (
        join(stack, url, "sender"),
        join(stack, url, "listener"),
        random.Random(1),
    )
    for _ in range(3):  # Past the cold starts.
        cursor = listener.get("/v1/events")["next_cursor"]
    delays = []
    with ThreadPoolExecutor(1) as thread:
        for _ in range(WAKINGS):
            poll = thread.submit(listener.get, f"/v1/events?wait=25&cursor={cursor}")
            time.sleep(dice.uniform(0.1, 0.6))
            sent = time.perf_counter()
            sender.post("/v1/threads", title="Topic", body="Hello", to=["listener"])
            answer = poll.result()
            delays.append((time.perf_counter() - sent) * 1000)
            assert answer["items"]
            cursor = answer["next_cursor"]
    return max(delays)


def run(driver, new_database):
    variables = {"TALLY_OPERATOR_KEY": OPERATOR_KEY}
    with ExitStack() as clients, ExitStack() as servers:
        url = servers.enter_context(serving("--quiet", "--db", new_database(), env=variables)).url
        for number in range(WAITERS):
            waiter = join(clients, url, f"waiter-{number}")
            threading.Thread(target=keep_waiting, args=[waiter], daemon=True).start()
        time.sleep(2)
        served = worst_delay(clients, url)

        home = Path(os.environ["TALLY_HOME"])
        share_bundles(home)
        emulator = start_emulator(servers, new_database(), "--instances", 2, home=home)
        emulated = worst_delay(clients, emulator.url)
    return [
        Figure("worst delay, serve", served, 250, 1),
        Figure("worst delay, emulated Lambda", emulated, 1000, 1),
    ]
