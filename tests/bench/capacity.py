"""What each call costs the database alone, beside SELECT 1; and what a task takes to store."""

import time
from collections import defaultdict
from contextlib import closing
from statistics import median

from tallyboard.core.store.driver import Statement
from tests.bench.measuring import Figure
from tests.support.boards import InProcessBoard

DRIVERS = ("file", "http")
TASKS, TEXT = 300, "A line of what a task or a result might say, to fill a kilobyte or so. " * 14
SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"


def run(driver, new_database):
    with closing(InProcessBoard(new_database())) as board:
        ada, bob, times = board.member("ada"), board.member("bob"), defaultdict(list)
        inner, spent = board.driver.inner.execute, []

        def timed(*batch):
            started = time.perf_counter()
            rows = inner(*batch)
            spent.append((time.perf_counter() - started) * 1000)
            return rows

        def step(name, call, *args, **fields):
            spent.clear()
            answer = call(*args, **fields)
            times[name].append(sum(spent))
            return answer

        board.driver.execute, [[before]] = timed, board.sql(SIZE)
        for number in range(TASKS):

            def keyed(name, number=number):
                return {"headers": {"Idempotency-Key": f"{name}-{number}"}}

            step("bare", timed, [Statement("SELECT 1", {})], False, 10)
            task = step("post", ada.add, body=TEXT, **keyed("post"))
            step("next", bob.next, **keyed("next"))
            step("renew", bob.do, "renew", task)
            step("deliver", bob.do, "deliver", task, content=f"{number}{TEXT}", **keyed("deliver"))
            step("accept", ada.do, "accept", task, **keyed("accept"))
            step("idle worker's poll", bob.get, "/v1/tasks/queue")
            step("poll of events", bob.get, "/v1/events", cursor=4 * number)
            step("heartbeat", bob.post, "/v1/me/heartbeat")
        board.operator.post("/v1/admin/sweep")
        [[after]] = board.sql(SIZE)
    bare, stored = median(times.pop("bare")), (after - before) / TASKS / 1024
    return [
        *(Figure(name, median(each), bare, 0) for name, each in times.items()),
        Figure("a task, beside its text", stored, len(TEXT) / 512, 0, "KB"),
    ]
