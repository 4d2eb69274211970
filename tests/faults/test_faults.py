import os
import resource
import subprocess

import pytest

from tallyboard import Client, TallyError
from tests.faults.run import fault_run
from tests.support.commands import serving, tally


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["serve", "emulate"])
def test_nothing_breaks_under_faults(mode, needs_sqld):
    counts, broken = fault_run(mode, operations=1200, pause=1)
    assert broken == {}
    assert min(counts[x] for x in ("killed a server", "dropped", "repeated", "retried", "expired"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("guard", "rule"),
    [
        ("expiry", "two live leases"),
        ("fence", "a stale fence was accepted"),
        ("commit", "an acknowledged write was lost"),
        ("idempotency", "a write was applied twice, or though it was refused"),
        ("cursor", "an event was missed"),
        ("slots", "a slot was exceeded"),
        ("budget", "a budget was exceeded"),
        ("journal", "the ledger does not verify"),
    ],
)
def test_checker_notices_when_a_guard_is_taken_out(guard, rule):
    assert rule in fault_run("serve", operations=1000, clients=8, sabotage=guard)[1]


def test_full_disk_is_a_clear_error_and_loses_nothing(monkeypatch):
    """The system refuses the server's writes past a size, as it does on a full disk."""
    monkeypatch.setattr("tallyboard.client.remote.PAUSES", ())
    limit, posted = 2 * 1024 * 1024, []
    options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))}
    with (
        serving("--quiet", stderr=subprocess.DEVNULL, **options) as server,
        Client(server.url, operator=True) as board,
    ):
        bodies = (os.urandom(9999).hex() for _ in range(1000))
        with pytest.raises(TallyError, match="disk failed or is full"):
            posted.extend(board.post_task(title="Big", body=x, draft=True).id for x in bodies)
        assert [task.id for task in board.each(board.list_tasks, status="all")] == posted[::-1]
    assert len(posted) > 3
    with Client() as board:
        assert board.post_task(title="After", draft=True).number == len(posted) + 1
    tally("ledger", "verify", "--deep")
