from tallyboard.core.kernel.tokens import estimate_tokens


def catch_up(agent, **fields):
    response = agent.request("GET", "/v1/events/catch-up", params=fields)
    assert estimate_tokens(response.text) <= fields.get("max_tokens", 2000)
    return response.json()


def bodies(missed):
    return [[post["body"] for post in thread["posts"]] for thread in missed["threads"]]


def test_missed_posts_come_in_full_by_thread_and_changes_by_task(ada, bob):
    bob.watch("forums/general")
    ada.say("read")
    bob.post("/v1/events/ack", through_sequence=bob.events()[0]["sequence"])
    ada.say(long := "word " * 200), ada.say("b", thread=1), ada.say("c", thread=2, to=["bob"])
    bob.work(task := ada.add())
    ada.do("reject", task, notes="No tests")
    missed = catch_up(bob)
    assert bodies(missed) == [[long, "c"], ["b"]]
    assert missed["threads"][0]["posts"][1]["reason"] == "addressed"
    [[change]] = [each["events"] for each in missed["tasks"]]
    assert (change["type"], change["notes"]) == ("task.rejected", "No tests")
    assert (missed["more"], missed["next_cursor"]) == (False, missed["through"])
    assert catch_up(bob) == missed


def test_budget_pages_through_everything_up_to_a_fixed_end(ada, bob):
    bob.watch("forums/general")
    ada.say("Opening")
    sent = ["Opening"] + [ada.say(f"{n} " + "word " * 40, thread=1)["body"] for n in range(12)]
    read, position = [], {}
    for _ in sent:
        missed = catch_up(bob, max_tokens=500, **position)
        read += bodies(missed)[0]
        position = {"cursor": missed["next_cursor"], "through": missed["through"]}
        ada.say("Too late for this round", thread=1)
        if not missed["more"]:
            break
    assert read == sent
    assert 2 < len(bob.events(cursor=missed["next_cursor"])) < len(sent)


def test_event_that_alone_is_over_the_budget_is_cut_and_passed(ada, bob):
    files = [{"content": str(number)} for number in range(20)]
    ada.say("验证" * 40_000, title="🎉" * 300, to=["bob"], attachments=files)
    ada.add("🎉" * 300, assignee="bob")
    ada.say("Short", to=["bob"])
    first = catch_up(bob, max_tokens=300)
    [post] = first["threads"][0]["posts"]
    assert (post["cut"], post["body"][:2], first["more"]) == (True, "验证", True)
    second = catch_up(bob, max_tokens=300, cursor=first["next_cursor"])
    assert (len(second["tasks"]), second["threads"]) == (1, [])
    assert bodies(catch_up(bob, cursor=second["next_cursor"])) == [["Short"]]
