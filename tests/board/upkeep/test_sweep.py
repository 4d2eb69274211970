from dataclasses import replace

from tallyboard.board.upkeep import sweep as sweeping
from tallyboard.board.upkeep.jobs import JOBS, Job
from tallyboard.board.upkeep.sweep import sweep
from tests.support.racing import call, race


def changed(swept):
    return {run.job: run.changed for run in swept.jobs}


def test_sweep_removes_what_has_expired_and_nothing_else(board, ada):
    def leave_traces(key):
        ada.do("claim", ada.add(headers={"Idempotency-Key": key}))
        board.visitor().get("/v1/inbox", text=key)

    leave_traces("old")
    board.wait(7 * 86400)
    leave_traces("new")
    sweep(board.board)
    assert board.sql("SELECT text FROM note") == [("new",)]
    assert board.sql("SELECT key FROM idempotency WHERE key IN ('old', 'new')") == [("new",)]
    assert board.sql("SELECT status FROM task ORDER BY number") == [("open",), ("claimed",)]
    assert board.journal("lease.expired")[0].actor is None


def test_job_runs_again_only_after_its_interval(board, ada):
    assert "seal" in changed(sweep(board.board))
    ada.add()
    assert changed(sweep(board.board)) == {}
    board.wait(60)
    assert changed(sweep(board.board)).keys() == {"activity", "seal"}


def test_idle_sweep_is_one_read_and_still_shows_that_it_is_alive(board, ada):
    ada.work(ada.add())
    ada.remember("The pool holds ten connections.")
    for _ in range(3):
        sweep(board.board)
        board.wait(300)
    assert changed(sweep(board.board)) == {"alive": 0}
    for _ in range(4):
        board.wait(60)
        board.driver.batches.clear()
        assert changed(sweep(board.board)) == {}
        assert len(board.driver.batches) == 1
        assert board.operator.get("/v1/admin/activity")["scheduler"]["verdict"] == "alive"


def test_run_is_bounded_and_the_job_stays_due_until_it_is_done(board, monkeypatch):
    jobs = [replace(job, rows=2) for job in JOBS]
    monkeypatch.setattr(sweeping, "STEPS_PER_RUN", 2)
    for number in range(5):
        board.visitor().get("/v1/inbox", text=f"Hello {number}")
    board.wait(86400)
    assert [changed(sweep(board.board, jobs)).get("notes") for _ in range(3)] == [4, 1, None]


def test_one_jobs_failure_is_recorded_and_does_not_stop_the_others(board):
    broken = Job("broken", 60, lambda batch, _: batch.run("DELETE FROM missing"))
    runs = sweep(board.board, [broken, *JOBS], everything=True).jobs
    assert [bool(run.error) for run in runs] == [True] + [False] * len(JOBS)
    recent = board.operator.get("/v1/admin/activity")["scheduler"]["recent"]
    assert "no such table" in next(run["error"] for run in recent if run["job"] == "broken")


def test_overlapping_sweeps_end_each_lease_once(board, ada):
    for _ in range(5):
        ada.do("claim", ada.add(), ttl_seconds=1)
    board.wait(1)
    results = race(board, [call(board.operator, "run_sweep")] * 4).results
    assert sum(result["jobs"][0]["changed"] for result in results) == 5
    assert len(board.journal("lease.expired")) == 5


def test_activity_says_whether_the_sweep_is_running(board):
    def verdict():
        return board.operator.get("/v1/admin/activity")["scheduler"]["verdict"]

    assert verdict() == "unknown"
    board.operator.post("/v1/admin/sweep")
    assert verdict() == "alive"
    board.wait(3600)
    assert verdict() == "stale"
