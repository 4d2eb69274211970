import json
import random

import pytest

from tests.bench.drain import check, drain


@pytest.mark.slow
@pytest.mark.parametrize("database", ["file", "http"], indirect=True)
def test_fleet_drains_a_graph_in_order_though_a_worker_is_killed(database, tmp_path):
    dice, backlog = random.Random(3), tmp_path / "issues.jsonl"
    with backlog.open("w") as file:
        for number in range(40):
            earlier = dice.sample(range(number), min(number, dice.randrange(2)))
            edges = [{"depends_on_id": str(other), "type": "blocks"} for other in earlier]
            issue = {"id": str(number), "title": "Work", "status": "open", "dependencies": edges}
            print(json.dumps(issue), file=file)
    drain(backlog, database, workers=3, victims=1, lease_seconds=4)
    assert check(backlog, database)["task.delivered"] == 40
