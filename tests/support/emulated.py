"""A board behind `tally emulate`, on sqld, for the same tests as an in-process one."""

import fcntl
import os
import shutil
import subprocess
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import httpx

from tallyboard.core.store.schema import migrate
from tallyboard.core.store.store import Store, open_driver
from tallyboard_infra.bundle import build
from tallyboard_infra.emulator.emulation import own_architecture
from tests.support.boards import OPERATOR_KEY, SECRET, BoardUnderTest
from tests.support.commands import serving
from tests.support.sqld import Sqld

BUNDLES = Path(__file__).parents[2] / ".tools" / "bundles"
RECYCLE_EVERY = os.environ.get("RECYCLE_EVERY", "10")


def share_bundles(home):
    """Build once for all the tests' homes."""
    BUNDLES.mkdir(parents=True, exist_ok=True)
    with (BUNDLES.parent / "bundles.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        bundles = build(BUNDLES, own_architecture(), print)
    home.mkdir(exist_ok=True)
    (home / "bundles").symlink_to(BUNDLES)
    return bundles


def start_emulator(stack, database, *options, home, stderr=subprocess.DEVNULL):
    variables = {"TALLY_OPERATOR_KEY": OPERATOR_KEY, "TALLY_SECRET": SECRET}
    flags = ("--db", database, "--home", home, "--registration", "open", *options)
    emulator = stack.enter_context(serving(*flags, command="emulate", env=variables, stderr=stderr))
    inbox, emulator.site_url = (emulator.stdout.readline().split()[1] for _ in range(2))
    emulator.inbox_url = inbox.removesuffix("/v1/inbox")
    return emulator


class Emulator(ExitStack):
    """One for many tests, since it is slow to start. Each test gets a new database under it."""

    def __init__(self, folder):
        super().__init__()
        share_bundles(folder / "home")
        self.sqld = self.enter_context(Sqld(folder / "sqld"))
        options = ("--instances", 2, "--recycle-every", RECYCLE_EVERY, "--sweep-seconds", 0)
        self.process = start_emulator(
            self, self.sqld.url("pipeline"), *options, home=folder / "home"
        )

    def empty_database(self):
        self.sqld.stop()
        shutil.rmtree(self.sqld.folder)
        return self.sqld.start().url("pipeline")


class ByFunction(httpx.HTTPTransport):
    """Sends visitors to the inbox function, as the documents do."""

    def __init__(self, inbox_url, address):
        super().__init__(local_address=address, verify=False)
        self._inbox_port = httpx.URL(inbox_url).port

    def handle_request(self, request):
        if request.url.path == "/v1/inbox":
            request.url = request.url.copy_with(port=self._inbox_port)
        return super().handle_request(request)


class EmulatedBoard(BoardUnderTest):
    def __init__(self, emulator):
        self._process, self._stack = emulator.process, ExitStack()
        self.database = emulator.empty_database()
        self.store = Store(open_driver(self.database))
        migrate(self.store)
        self.http = cache(self._http)
        self.wait(0)

    def _http(self, address):
        transport = ByFunction(self._process.inbox_url, address)
        client = httpx.Client(transport=transport, base_url=self._process.url, timeout=120)
        return self._stack.enter_context(client)

    def wait(self, seconds):
        """The functions' clocks are real, but a board's time is never before its journal's."""
        self.now += seconds
        self.sql(
            """INSERT INTO journal (at, kind, subject, body, salt)
            VALUES (:now, 'test.clock', '', '{}', randomblob(16))""",
            now=self.now,
        )

    def close(self):
        self._stack.close()
        self.store.close()
