def test_workload_and_an_agents_changes_are_the_same_before_and_after_a_sweep(board, ada, bob):
    for count in 2, 0, 1:
        board.wait(86_400)
        for _ in range(count):
            ada.add()
        bob.say()

    def read():
        pages = ada.pages("/v1/changes", actor="ada", limit=2)
        return ada.get("/v1/workload", agents=["ada"]), [
            x["number"] for page in pages for x in page
        ]

    assert read() == ({"days": {"ada": [0] * 11 + [2, 0, 1]}}, [3, 2, 1])
    before = read()
    board.operator.post("/v1/admin/sweep")
    assert read() == before


def test_overview_counts_a_lapsed_lease_as_open(board, ada):
    ada.do("claim", ada.add(), ttl_seconds=5)
    board.wait(5)
    counts = ada.get("/v1/overview")["tasks"]
    assert (counts["open"], counts["claimed"]) == (1, 0)
