"""Races between real processes, each with its own connection to the database."""

import multiprocessing
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from multiprocessing import forkserver
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from tallyboard.board.catalog import operations
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.board import Board
from tallyboard.core.kernel.calls import Call
from tallyboard.core.store import schema
from tallyboard.core.store.store import Store, open_driver
from tests.support.boards import Agent, InProcessBoard, Refused, settings_for
from tests.support.examples import send

OPERATIONS = {operation.name: operation for operation in operations()}

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [__name__, "tallyboard.core.store.libsql_http", "tallyboard.core.store.pipeline"]
)


def at_once(function, argument_lists):
    """Run `function(wait_for_the_others, *arguments)` in a process for each list."""
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[2])):
        forkserver.ensure_running()  # It does not look for what it preloads on our `sys.path`.
    barrier = CONTEXT.Barrier(len(argument_lists))
    pipes, processes = [], []
    for arguments in argument_lists:
        receiver, sender = CONTEXT.Pipe(duplex=False)
        process = CONTEXT.Process(target=_run, args=[function, barrier, sender, arguments])
        process.start()
        sender.close()
        pipes.append(receiver)
        processes.append(process)
    try:
        return [pipe.recv() for pipe in pipes]
    finally:
        for pipe, process in zip(pipes, processes, strict=True):
            pipe.close()
            process.join(30)
            process.kill()


def _run(function, barrier, sender, arguments):
    sender.send(function(lambda: barrier.wait(120), *arguments))


def call(agent, operation, idempotency_key=None, **data):
    return operation, Call(data, agent.key, idempotency_key, agent.address)


def race(board, calls):
    """Make the calls at once. The outcome has the `results`, and the refusals' `codes`."""
    if isinstance(board, InProcessBoard):
        settings = settings_for(board.database)
        outcomes = at_once(_call, [(settings, board.now, *each) for each in calls])
    else:  # Its functions are processes already.
        with ThreadPoolExecutor(len(calls)) as threads:
            outcomes = list(threads.map(lambda each: _send(board, *each), calls))
    return SimpleNamespace(
        results=[outcome for outcome in outcomes if isinstance(outcome, dict)],
        codes=Counter(outcome for outcome in outcomes if isinstance(outcome, str)),
    )


def _send(board, name, request):
    headers = {"Idempotency-Key": request.idempotency_key} if request.idempotency_key else {}
    try:
        return send(Agent(board, request.key), OPERATIONS[name], request.data, headers)
    except Refused as refusal:
        return refusal.code


def _call(wait, settings, now, name, request):
    operation = OPERATIONS[name]
    with closing(Board(Store(open_driver(settings.db), 60), settings, lambda: now)) as board:
        schema.verify(board.store)
        operation.request.model_rebuild()
        wait()
        try:
            return board.call(operation, request).result.model_dump()
        except TallyError as error:
            return error.code


def migrate(wait, database):
    with closing(Store(open_driver(database), 60)) as store:
        wait()
        return [migration.version for migration in schema.migrate(store)]
