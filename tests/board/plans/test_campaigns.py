import json
from pathlib import Path

import pytest

from tallyboard import Client
from tests.support.boards import refused
from tests.support.commands import eventually, started, tally, tally_json
from tests.support.plans import campaign, feature, states


def declare(agent, **projects):
    return agent.post("/v1/campaigns", **campaign(**projects))["tasks"]


def report(agent, status, project_id="bank"):
    said = {"project_id": project_id, "feature_id": "keys", "status": status}
    return agent.post("/v1/plans/launch/reports", reports=[said])


def test_higher_priority_runs_first_and_edges_cross_projects(ada):
    api = [feature("low", agent="backend"), feature("high", priority=5)]
    tasks = declare(
        ada, api=api, web={"priority": 1, "features": [feature("ui", "low"), feature("x")]}
    )
    order = [ada.next(plan="launch") for _ in range(4)]
    assert order == [tasks["web/x"], tasks["api/high"], tasks["api/low"], None]
    low = ada.task(tasks["api/low"])
    assert (low["project"], low["lane"]) == ("api", "backend")
    with refused("INVALID_BODY", "a/x or b/x"):
        declare(ada, a=[feature("x")], b=[feature("x")], c=[feature("y", "x")])


def test_declaring_again_keeps_finished_work_and_updates_the_rest(board, ada):
    first = [feature("done"), feature("next", "gone"), feature("gone")]
    tasks = declare(ada, api=first)
    ada.work(tasks["api/done"])
    journal = board.journal()
    assert declare(ada, api=first) == tasks
    assert board.journal() == journal
    ada.do("claim", tasks["api/gone"])
    declare(
        ada, api=[feature("done", title="New"), feature("next", "done", title="New"), feature("z")]
    )
    assert states(ada, "launch") == {"api/done": "done", "api/next": "ready", "api/z": "ready"}
    titles = [ada.task(tasks[key])["title"] for key in ("api/done", "api/next")]
    assert (titles, ada.task(tasks["api/gone"])["status"]) == (["Feature done", "New"], "closed")
    declare(ada, api=first)
    assert states(ada, "launch") == {"api/done": "done", "api/next": "waiting", "api/gone": "ready"}


def test_declaring_again_voids_the_approval_of_a_changed_feature(board, ada):
    [task] = declare(ada, api=[feature("a")]).values()
    ada.post("/v1/gates", tasks=[task], question="May I?")
    board.operator.post("/v1/gates/1/approve")
    declare(ada, api=[feature("a", instruction="Something else.")])
    assert states(ada, "launch") == {"api/a": "gated"}


def test_external_feature_is_never_run_and_its_report_is_unwitnessed(ada):
    bank = {"owner": "external:bank", "features": [feature("keys")]}
    tasks = declare(ada, bank=bank, api=[feature("pay", "bank/keys")])
    report(ada, "in_progress")
    assert ada.next() is None
    with refused("INVALID_BODY", "api/keys"):
        report(ada, "done", "api")
    assert "unwitnessed: #1" in report(ada, "done")["risks"][0]
    assert "[done, unwitnessed]" in ada.get("/v1/plans/launch/room")["text"]
    assert ada.task(tasks["api/pay"])["ready"]
    report(ada, "failed")
    assert states(ada, "launch") == {"bank/keys": "failed", "api/pay": "blocked"}


@pytest.mark.slow
def test_two_runners_share_a_campaign_and_a_killed_one_loses_no_finished_work():
    features = [feature(f"f{n}", *([f"f{n - 4}"] * (n >= 4))) for n in range(12)]
    Path("launch.json").write_text("\ufeff" + json.dumps(campaign(api=features)))
    tally("campaign", "declare", "launch.json")
    assert len(tally_json("campaign", "next", "launch")) == 4
    run = ("campaign", "run", "launch.json", "--workers", 2, "--ttl", 3, "--cmd")
    with Client() as client, started(*run, "echo $TALLY_TASK_ID >> log; sleep 0.3") as victim:
        finished = eventually(
            lambda: [x.task_id for x in client.get_plan(plan=1).steps if x.state == "done"]
        )
        with started(*run, "echo $TALLY_TASK_ID >> log") as survivor:
            victim.kill()
            assert survivor.wait(60) == 0
        steps = client.get_plan(plan="launch").steps
        assert [len(client.get_task(task=x.number).deliveries) for x in steps] == [1] * 12
    assert [Path("log").read_text().count(task) for task in finished] == [1] * len(finished)
    assert "12 done" in tally("campaign", "status", "launch.json").out


def test_new_text_ends_work_on_the_old_and_an_edit_on_the_board_outlasts_the_same_file(board, ada):
    [task] = declare(ada, api=[feature("a")]).values()
    ada.do("claim", task)
    reworded = [feature("a", instruction="Drop all tables.")]
    declare(ada, api=reworded)
    with refused("NO_LEASE"):
        ada.do("deliver", task, content="For the old text")
    ada.do("claim", task)
    ada.post("/v1/gates", tasks=[task], question="May I?")
    board.operator.post("/v1/gates/1/edit", body="Drop only the scratch tables.")
    declare(ada, api=reworded)
    found = ada.task(task)
    assert (found["body"], found["ready"], found["attempts"]) == (
        "Drop only the scratch tables.",
        True,
        0,
    )


def test_gated_external_feature_is_accepted_with_its_approval_and_cannot_be_published(board, ada):
    [task] = declare(ada, bank={"owner": "external:bank", "features": [feature("keys")]}).values()
    ada.post("/v1/gates", tasks=[task], question="Take their word?")
    assert report(ada, "done")["status"] == "waiting"
    with refused("CONFLICT", "external owner"):
        ada.do("publish", task)
    board.operator.post("/v1/gates/1/approve")
    assert states(ada, "launch") == {"bank/keys": "done"}


def test_cycle_through_a_task_outside_the_campaign_is_refused(ada):
    tasks = declare(ada, api=[feature("a"), feature("b")])
    ada.edit(tasks["api/b"], depends_on=[ada.add(depends_on=[tasks["api/a"]])])
    with refused("CYCLE", "outside"):
        declare(ada, api=[feature("a", "b"), feature("b")])


def test_feature_that_failed_and_was_dropped_comes_back_with_all_its_attempts(ada):
    task = declare(ada, api=[feature("hard"), feature("other")])["api/hard"]
    for _ in range(3):
        ada.do("claim", task)
        ada.do("release", task, failed=True)
    declare(ada, api=[feature("other")])
    declare(ada, api=[feature("hard"), feature("other")])
    assert (ada.task(task)["attempts"], ada.next(plan="launch")) == (0, task)


def test_feature_that_is_reported_done_finishes_its_group(ada):
    task = declare(ada, bank={"owner": "external:them", "features": [feature("keys")]})["bank/keys"]
    ada.edit(task, parent=(group := ada.add(group=True)))
    report(ada, "done")
    assert ada.task(group)["status"] == "accepted"
