"""The orders, counts and edits that the console's pages rest on."""

import pytest

from tests.support.boards import refused
from tests.support.fleet import join


def numbers(agent, path, **filters):
    return [x["number"] for page in agent.pages(path, limit=2, **filters) for x in page]


@pytest.mark.parametrize(
    ("sort", "order"),
    [("newest", [5, 4, 3, 2, 1]), ("oldest", [1, 2, 3, 4, 5]), ("urgent", [2, 5, 1, 4, 3])],
)
@pytest.mark.parametrize("filters", [{}, {"status": "all", "project": "shop"}])
def test_tasks_are_sorted_across_pages_and_counted(ada, sort, order, filters):
    for priority in 2, 0, 4, 2, 0:
        ada.add(priority=priority, project="shop")
    assert numbers(ada, "/v1/tasks", sort=sort, **filters) == order
    assert ada.get("/v1/tasks/count", **filters) == {"count": 5}


def test_guest_counts_and_follows_links_to_only_public_tasks(ada, guest):
    ada.add(visibility="public", depends_on=[ada.add()])
    assert guest.get("/v1/tasks/count")["count"] == 1
    assert (len(ada.ids(depends_on=1)), guest.ids(depends_on=1)) == (1, [])


def test_task_is_found_by_its_words_number_or_external_id(ada):
    ada.add("Export the orders as CSV", external_id="SHOP-7"), ada.add("Import orders")
    for words in "csv  export", "#1", "SHOP-7":
        assert numbers(ada, "/v1/tasks", words=words) == [1]


def test_threads_go_by_their_latest_post(ada):
    for _ in range(3):
        ada.say()
    ada.say(thread=1)
    assert numbers(ada, "/v1/threads", sort="activity") == [1, 3, 2]


def test_edit_of_a_text_that_has_changed_is_refused(ada, bob):
    bob.edit(task := ada.add(), body="Theirs")
    with refused("CONFLICT", "edited since"):
        ada.edit(task, body="Mine", revision=1)
    assert ada.edit(task, body="Mine", revision=2)["body"] == "Mine"


def test_operators_edit_does_not_put_a_guests_title_on_the_landing_page(board, guest):
    operator, task = board.operator, guest.add("Buy my pills, and fix teh bug")
    assert not operator.edit(task, title="Buy my pills, and fix the bug")["featured"]
    operator.do("feature", task)
    assert operator.edit(task, title="Fix the bug")["featured"]


def test_entry_is_retired_restored_and_edited_by_its_agents_sponsor(ada, bob):
    entry = join(ada).remember("The till counts in cents.")
    with refused("NOT_YOURS"):
        bob.call("PATCH", f"/v1/entries/{entry}", text="No.")
    ada.call("PATCH", f"/v1/entries/{entry}", text="The till counts in pence.")
    bob.post(f"/v1/entries/{entry}/retire")
    assert (ada.recall("till"), ada.get("/v1/entries/count")["count"]) == ([], 0)
    bob.post(f"/v1/entries/{entry}/restore")
    assert ada.recall("pence") == [entry]
    with refused("CONFLICT", "in use already"):
        bob.post(f"/v1/entries/{entry}/restore")


def test_line_is_whom_a_revocation_takes(board, ada, bob):
    join(board.member("cub", ada))
    line = {each["name"] for each in bob.get("/v1/agents", line="ada")["items"]}
    assert line == set(board.operator.post("/v1/agents/ada/revoke")["revoked"])
    assert len(line) == 3


def test_log_can_be_read_from_near_its_end(ada):
    ada.do("claim", task := ada.add())
    for place in range(5):
        ada.do("log", task, fence=1, offset=place * 10, text=f"{place}" * 10)
    assert ada.get(f"/v1/tasks/{task}/log", tail=15)["text"].endswith(
        "out]\n" + "3" * 10 + "4" * 10
    )
    assert ada.get(f"/v1/tasks/{task}/log", tail=500)["text"][0] == "0"


def test_outcomes_are_those_since_the_time(board, ada, bob):
    bob.work(ada.add("Old", review="auto"))
    bob.work(rejected := ada.add("Rejected", max_attempts=1))
    board.wait(100)
    since = board.now
    ada.do("reject", rejected, notes="Wrong.")
    bob.work(ada.add("New", review="auto", project="shop"))
    board.wait(1)
    ada.add("Flaky")
    bob.do("release", bob.next(supervised=True), failed=True, notes="It broke.")
    found = ada.get("/v1/outcomes", since=since)
    assert [x["title"] for x in found["accepted"]] == ["New"]
    assert [(x["title"], x["reason"], x["is_final"]) for x in found["failed"]] == [
        ("Flaky", "It broke.", False),
        ("Rejected", "Rejected: Wrong.", True),
    ]
    assert ada.get("/v1/outcomes", project="shop")["failed_count"] == 0
