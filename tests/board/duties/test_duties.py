from concurrent.futures import ThreadPoolExecutor

from tests.support.boards import Refused, refused


def take(agent, duty="notify", **fields):
    return agent.post(f"/v1/duties/{duty}/take", **fields)["fence"]


def test_one_of_many_takers_holds_it(board, ada):
    def try_to_take(_):
        try:
            return take(ada)
        except Refused as refusal:
            return refusal.code

    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(try_to_take, range(8)))
    assert sorted(outcomes, key=str) == [1, *["NOT_CLAIMABLE"] * 7]


def test_it_passes_on_when_its_holder_falls_silent(board, ada, bob):
    assert take(ada, ttl_seconds=10) == 1
    board.wait(8)
    ada.post("/v1/duties/notify/renew", fence=1, ttl_seconds=10)
    board.wait(8)
    with refused("NOT_CLAIMABLE", "ada holds"):
        take(bob)
    board.wait(2)
    assert ada.get("/v1/duties")["items"] == []
    assert take(bob) == 2
    for verb in "renew", "release":
        with refused("NO_LEASE"):
            ada.post(f"/v1/duties/notify/{verb}", fence=1)
    assert [(x["holder"], x["fence"]) for x in ada.get("/v1/duties")["items"]] == [("bob", 2)]


def test_old_fence_is_refused_even_under_the_same_key(ada, bob):
    ada.post("/v1/duties/notify/release", fence=take(ada))
    assert take(ada) == 2
    for agent, fence in (ada, 1), (bob, 2):
        with refused("NO_LEASE"):
            agent.post("/v1/duties/notify/renew", fence=fence)


def test_each_project_has_its_own_under_any_alias(ada, bob):
    ada.call("PUT", "/v1/projects/shop", aliases=["store"])
    assert [take(ada, project="shop"), take(bob, project="blog"), take(bob)] == [1, 1, 1]
    with refused("NOT_CLAIMABLE"):
        take(bob, project="store")
