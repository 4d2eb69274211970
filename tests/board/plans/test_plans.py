import json

import pytest

from tests.support.boards import refused
from tests.support.cl100k import count_tokens
from tests.support.plans import plan, states, step


def test_task_starts_once_its_own_dependencies_are_accepted_whatever_its_wave(ada):
    made = plan(ada, step("slow"), step("a"), step("b", "a"), step("end", "b", "slow"))
    assert made["waves"] == [["slow", "a"], ["b"], ["end"]]
    assert ada.next(plan=made["id"]) == made["tasks"]["a"]  # The longest chain goes first.
    ada.do("deliver", made["tasks"]["a"], content="A")
    assert states(ada, 1) == {"slow": "ready", "a": "done", "b": "ready", "end": "waiting"}


@pytest.mark.parametrize(
    ("tasks", "gates", "code", "words"),
    [
        ([step("a"), step("a")], [], "INVALID_BODY", "Two tasks have the key `a`"),
        ([step("build"), step("b", "biuld")], [], "INVALID_BODY", "nearest is `build`"),
        ([step("a", "b"), step("b", after=["a"])], [], "CYCLE", "a → b → a"),
        ([step("a")], [{"wave": 2, "question": "Go?"}], "INVALID_BODY", "no wave 2"),
        ([step("a")], [{"key": "a", "question": "Go?", "on_expiry": "approve"}], "FORBIDDEN", ""),
    ],
)
def test_bad_plan_is_refused_whole(file_board, tasks, gates, code, words):
    ada = file_board.member("ada")
    with refused(code, words):
        plan(ada, *tasks, gates=gates)
    assert ada.ids(status="all") == ada.get("/v1/plans")["items"] == []


def test_plan_of_a_thousand_tasks_is_one_batch(board, ada):
    board.driver.batches.clear()
    made = plan(ada, step("0"), *(step(str(n), str(n // 2)) for n in range(1, 1000)))
    assert len(board.driver.batches) == 1
    assert ada.get(f"/v1/plans/{made['id']}")["counts"] == {"ready": 1, "waiting": 999}


def test_results_go_downstream_unless_order_only_and_never_to_another_plan(ada):
    first, second = (plan(ada, step("a"), step("b"), step("c", "a", after=["b"])) for _ in "12")
    for made, name in (first, "first"), (second, "second"):
        for key in "ab":
            ada.work(made["tasks"][key], f"{name} {key}")
    upstream = ada.get(f"/v1/tasks/{second['tasks']['c']}/bundle")["upstream"]
    assert [each["text"] for each in upstream] == ["second a"]


def test_failure_blocks_its_dependants_visibly_until_it_is_retried(board, ada):
    tasks = plan(ada, step("a"), step("b", "a"), step("c", "b"))["tasks"]
    for _ in range(3):
        ada.do("claim", tasks["a"])
        ada.do("release", tasks["a"], failed=True)
    board.wait(3600)
    assert ada.next() is None
    room = ada.get("/v1/plans/1/room")
    assert (room["status"], room["counts"]) == ("stuck", {"failed": 1, "blocked": 2})
    assert "└─ ⊘ #2 b [blocked] Step b ← a" in room["text"]
    assert "tally plan retry 1" in room["next_actions"][0]
    assert "Wave" not in ada.get("/v1/plans/1/room", brief=True)["text"]
    ada.do("reopen", tasks["a"])
    assert ada.next() == tasks["a"]


@pytest.mark.parametrize("budget", [{"calls": 2}, {"seconds": 60}], ids=str)
def test_budget_holds_across_workers_until_it_is_raised(board, ada, bob, budget):
    plan(ada, step("a"), step("b"), step("c"), budget=budget)
    mine, theirs = ada.next(), bob.next()
    ada.do("reserve", mine)
    bob.do("reserve", theirs)
    board.wait(60)
    with refused("CONFLICT", f"budget of {next(iter(budget))} is spent"):
        ada.do("reserve", mine)
    assert ada.next() is None
    with refused("NOT_YOURS"):
        bob.call("PATCH", "/v1/plans/1/budget", calls=1000)
    ada.call("PATCH", "/v1/plans/1/budget", **dict.fromkeys(budget, 3))
    ada.do("reserve", mine)
    with refused("NO_LEASE"):
        ada.do("reserve", theirs)


def test_run_is_expanded_once_by_whoever_holds_its_planning_task(ada, bob):
    run = ada.post("/v1/runs", request="Ship a login API")
    with refused("NO_LEASE"):
        bob.post("/v1/plans/1/expand", tasks=[step("a")])
    assert bob.next() == run["tasks"]["@plan"]
    with refused("CONFLICT", "expand_run"):
        bob.do("deliver", 1, content="A plan")
    expanded = bob.post("/v1/plans/1/expand", tasks=[step("a"), step("b")])
    assert expanded["waves"] == [["@plan"], ["a", "b"], ["@answer"]]
    assert states(ada, 1) == {"@plan": "done", "a": "ready", "b": "ready", "@answer": "waiting"}
    with refused("CONFLICT"):
        bob.post("/v1/plans/1/expand", tasks=[step("c")])


def test_handoff_moves_the_lease_under_a_new_fence_and_tells_the_new_holder(ada, bob):
    task = ada.add(assignee="ada")
    ada.do("claim", task)
    assert ada.do("handoff", task, to="bob", notes="The tests are left.")["fence"] == 2
    with refused("NO_LEASE"):
        ada.do("deliver", task, content="Late")
    assert bob.events("type", "reason")[-1] == ("task.handed_off", "addressed")
    assert bob.get(f"/v1/tasks/{task}/bundle")["handoffs"][0]["text"] == "The tests are left."
    bob.do("deliver", task, content="Done", fence=2)


@pytest.mark.parametrize("budget", [500, 1500, 6000])
def test_bundle_and_capsule_keep_to_their_budgets_and_say_what_they_cut(file_board, budget):
    ada, keys = file_board.member("ada"), [f"k{n}" for n in range(40)]
    last = step("end", *keys, body="A long body.\n" * 3000, title="Drain the connection pool")
    tasks = plan(ada, *map(step, keys), last)["tasks"]
    for key in keys:
        ada.work(tasks[key], f'Result {key}: "验证" {{}}\n' * 500)
    bundle = ada.get(f"/v1/tasks/{tasks['end']}/bundle", max_tokens=budget)
    assert count_tokens(json.dumps(bundle, ensure_ascii=False, separators=(",", ":"))) <= budget
    assert "body" in bundle["trimmed"]
    assert (len(bundle["upstream"]) < 40) == bool(bundle["omitted"])
    capsule = ada.get("/v1/plans/1/capsule", max_tokens=budget)
    assert count_tokens(capsule["text"]) <= budget
    assert "Result k0" in capsule["text"]


def test_bundle_gathers_the_tasks_history_and_shows_a_guest_only_what_is_public(ada, guest):
    secret = ada.add("Secret", review="auto")
    ada.work(secret, "Hidden")
    task = ada.add('Fix the "connection" pool', visibility="public", depends_on=[secret])
    ada.say("Mind the lock.", task=task)
    ada.remember("The connection limit is 10.")
    ada.post("/v1/artifacts", content="log", name="run.log", task=task)
    guest.work(task, "Junk")
    ada.do("reject", task, notes="No.")
    bundle = ada.get(f"/v1/tasks/{task}/bundle")
    texts = [bundle[name][0]["text"] for name in ("upstream", "posts", "entries", "artifacts")]
    assert texts == ["Hidden", "Mind the lock.", "The connection limit is 10.", "run.log"]
    assert bundle["deliveries"][0]["untrusted"]
    theirs = guest.get(f"/v1/tasks/{task}/bundle")
    assert theirs["upstream"] == theirs["posts"] == theirs["entries"] == []
