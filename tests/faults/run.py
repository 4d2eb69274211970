"""A fault run: `python -m tests.faults.run serve|emulate [--operations N] [--sabotage GUARD]`.

`serve` is three `tally serve` processes on one file. `emulate` is `tally emulate` on sqld, behind a
proxy that loses replies, with two `tally serve` beside it. The servers' clocks differ. They, the
functions and sqld are killed at random. Everything is on loopback, and it ends by itself.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tallyboard import Client
from tallyboard.tools.auditing.boards import verify_board
from tests.faults.checker import check
from tests.support.boards import OPERATOR_KEY, SECRET
from tests.support.proxy import FaultyProxy
from tests.support.sqld import Sqld, free_port

HERE = Path(__file__).parent
SKEWS = (0, 2, -2)


class Server:
    def __init__(self, variables, skew):
        self.port, self._variables = free_port(), os.environ | variables | {"SKEW": str(skew)}

    def __enter__(self):
        self._process = subprocess.Popen(
            [sys.executable, HERE / "server.py", "serve", "--port", str(self.port), "--quiet"],
            env=self._variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._process.stdout.readline()
        return self

    def __exit__(self, *_):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def crash(self):
        self.__exit__()
        self.__enter__()


def kill_a_function(emulator, chance):
    listed = subprocess.run(
        ["ps", "-o", "pid=,args=", "--ppid", str(emulator.pid)], capture_output=True, text=True
    )
    instances = [line.split()[0] for line in listed.stdout.splitlines() if "awslambdaric" in line]
    with suppress(ProcessLookupError, IndexError):
        os.kill(int(chance.choice(instances)), signal.SIGKILL)


def start_board(stack, mode, folder, chance, sabotage):
    """Returns the ports to call, and the faults that can be caused, by name."""
    variables = {
        "TALLY_HOME": str(folder / "home"),
        "TALLY_OPERATOR_KEY": OPERATOR_KEY,
        "TALLY_SECRET": SECRET,
        "TALLY_MODEL": "none",
        "TALLY_REGISTRATION": "open",
        "TALLY_GUEST_WRITES_PER_MINUTE": "100000",
        "SABOTAGE": sabotage or "",
    }
    ports, faults, skews = [], {}, SKEWS[: 1 if sabotage else None]
    if mode == "emulate":
        from tests.support.emulated import share_bundles, start_emulator

        share_bundles(folder / "home")
        sqld, skews = stack.enter_context(Sqld(folder / "sqld")), SKEWS[1:]
        proxy = stack.enter_context(FaultyProxy(sqld.port))
        variables["TALLY_DB"] = database = sqld.url("pipeline").replace(
            str(sqld.port), str(proxy.port)
        )
        emulator = start_emulator(stack, database, home=folder / "home")
        ports = [int(emulator.url.rpartition(":")[2])] * 8
        faults = {
            "killed a function": lambda: kill_a_function(emulator, chance),
            "killed sqld": lambda: (sqld.stop(), sqld.start()),
            "lost sqld's replies": lambda: proxy.faults.extend(["lose_reply", *["pass"] * 9] * 5),
        }
    servers = [stack.enter_context(Server(variables, skew)) for skew in skews]
    if not sabotage:
        faults["killed a server"] = lambda: chance.choice(servers).crash()
    return ports + [server.port for server in servers], faults


def jobs(url, folder, clients):
    """A quarter of the clients are guests, and every agent's key is shared by two."""
    with Client(url, OPERATOR_KEY, home=folder) as operator, Client(url, home=folder) as visitor:
        operator.start_thread(title="Talk", body="Here")
        guests = [visitor.register(name=f"guest-{n}") for n in range(max(clients // 8, 1))]
        members = [operator.register(name=f"member-{n}") for n in range(clients // 2 - len(guests))]
    names = [member.name for member in members]
    return [{"name": x.name, "key": x.api_key, "members": names} for x in (members + guests) * 2]


def fault_run(mode, operations, clients=32, seconds=3600, pause=4.0, sabotage=None, seed=1):
    """Returns counts of what happened, and the rules that were broken."""
    chance, counts, stop = random.Random(seed), Counter(), threading.Event()
    with TemporaryDirectory(prefix="tally-faults-") as name, ExitStack() as stack:
        folder = Path(name)
        ports, faults = start_board(stack, mode, folder, chance, sabotage)
        url, processes = f"http://127.0.0.1:{ports[-1]}", []
        for number, job in enumerate(jobs(url, folder, clients)):
            job |= {"ports": ports, "seed": seed * 1000 + number, "seconds": seconds}
            history = stack.enter_context((folder / f"{number}.jsonl").open("w"))
            pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "stdout": history}
            process = subprocess.Popen(
                [sys.executable, "-S", HERE / "client.py"], text=True, **pipes
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            print(
                json.dumps(job | {"operations": -(-operations // clients)}),
                file=process.stdin,
                flush=True,
            )
            processes.append(process)

        def cause_faults():
            while faults and not stop.wait(chance.uniform(0, 2 * pause)):
                fault = min(faults, key=lambda each: (counts[each], chance.random()))
                faults[fault]()
                counts[fault] += 1

        (chaos := threading.Thread(target=cause_faults)).start()
        try:
            endings = [process.stderr.readline() for process in processes]
        finally:
            stop.set()
            chaos.join()
        for ending, process in zip(endings, processes, strict=True):
            assert ending == "finished\n", ending + process.stderr.read()
        for process in processes:
            process.stdin.close()
        assert [process.wait(300) for process in processes] == [0] * len(processes)
        history = [
            json.loads(line) | {"process": path.stem}
            for path in folder.glob("*.jsonl")
            for line in path.read_text().splitlines()
        ]
        with Client(url, OPERATOR_KEY, home=folder) as operator:
            ledger = list(operator.each(operator.list_ledger, limit=500))
            verification = verify_board(operator, "deep")
    counts.update(operations=len(history), entries=len(ledger))
    counts.update(refused=sum(event["status"] >= 400 for event in history))
    counts.update(fault for event in history for fault in event["faults"])
    counts.update(expired=sum(entry.kind == "lease.expired" for entry in ledger))
    return counts, check(history, ledger, verification)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["serve", "emulate"])
    parser.add_argument("--operations", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=3600, help="Stop then, if not before.")
    parser.add_argument("--sabotage", help="One of those in tests/faults/server.py.")
    parser.add_argument("--seed", type=int, default=1)
    started = time.monotonic()
    counts, broken = fault_run(**vars(parser.parse_args()))
    print(
        f"{time.monotonic() - started:.0f} s:", ", ".join(f"{n:,} {x}" for x, n in counts.items())
    )
    for rule, cases in broken.items():
        print(f"BROKEN, {len(cases)} times: {rule}. First: {cases[0]}")
    sys.exit(bool(broken))
