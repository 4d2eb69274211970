"""Timing things side by side. A machine's speed drifts, so rivals take turns."""

import http.client
import json
import secrets
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import count
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support import sqld


class Figure(NamedTuple):
    name: str
    measured: float
    baseline: float
    target: float
    unit: str = "ms"
    at_least: bool = False

    def __str__(self):
        ratio = self.measured / self.baseline
        amounts = "".join(f"{value:9.2f} {self.unit}" for value in (self.measured, self.baseline))
        is_met = ratio >= self.target if self.at_least or not self.target else ratio <= self.target
        target = f"{self.target:7.2f}x" if self.target else ""
        return f"{self.name:32}{amounts}{ratio:7.2f}x{target}{'' if is_met else '  MISSED'}"


class Stopwatch:
    def __init__(self):
        self._times = defaultdict(list)

    def time(self, name, function, *args, **kwargs):
        started = time.perf_counter()
        result = function(*args, **kwargs)
        self._times[name].append((time.perf_counter() - started) * 1000)
        return result

    def __getitem__(self, name):
        """The median in milliseconds, without the first tenth, which is warming up."""
        times = self._times[name]
        return median(times[len(times) // 10 :])


@contextmanager
def databases(driver, folder):
    """A function that gives a new, empty database each time."""
    if driver != "file" and not sqld.find():
        sys.exit("This needs sqld. Run `make sqld`, or pass --driver file.")
    numbers = count()
    with ExitStack() as stack:

        def new_database():
            path = folder / f"database-{next(numbers)}"
            return (
                str(path) if driver == "file" else stack.enter_context(sqld.Sqld(path)).url(driver)
            )

        yield new_database


class LeanClient:
    """One kept connection and little else, so that the client's own time hides nothing."""

    def __init__(self, url, key):
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
        self._headers = {"Authorization": f"Bearer {key}"}

    def post(self, path, /, **fields):
        headers = self._headers | {"Idempotency-Key": secrets.token_hex(16)}
        return self._send("POST", path, json.dumps(fields).encode(), headers)

    def get(self, path):
        return self._send("GET", path, None, self._headers)

    def close(self):
        self._connection.close()

    def _send(self, *request):
        self._connection.request(*request)
        response = self._connection.getresponse()
        answer = json.load(response)
        assert response.status < 300, answer
        return answer
