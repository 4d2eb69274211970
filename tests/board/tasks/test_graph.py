import random
from graphlib import CycleError, TopologicalSorter

from tests.support.boards import refused


def test_task_is_ready_once_its_dependencies_are_accepted(board, ada):
    one, two = ada.add(), ada.add()
    task = ada.add(depends_on=[one, 2, two])
    assert ada.task(task)["blocked_by"] == ada.task(task)["depends_on"] == [one, two]
    ada.do("accept", one)
    ada.work(two)
    assert (ada.task(task)["blocked_by"], ada.task(task)["ready"]) == ([two], False)
    ada.do("accept", two)
    assert ada.task(task)["ready"]
    assert board.history(task) == ["task.created", "task.ready"]
    ada.do("reopen", one)
    assert ada.task(task)["blocked_by"] == [one]


def test_closed_dependency_blocks_until_it_is_removed(ada):
    dependency = ada.add()
    task = ada.add(depends_on=[dependency])
    ada.do("close", dependency)
    assert not ada.task(task)["ready"]
    assert ada.edit(task, depends_on=[])["ready"]


def test_parent_waits_for_its_children(ada):
    parent = ada.add()
    child = ada.add(parent=parent)
    assert (ada.task(parent)["blocked_by"], ada.task(child)["parent"]) == ([child], parent)
    ada.do("accept", child)
    assert ada.next() == parent


def test_nested_groups_are_accepted_with_the_last_child(ada):
    outer = ada.add(group=True)
    inner = ada.add(group=True, parent=outer)
    first, last = (ada.add(parent=inner, review="auto") for _ in range(2))
    after = ada.add(depends_on=[outer])
    ada.work(first)
    assert ada.ids(status="accepted") == [first]
    ada.work(last)
    assert ada.ids(status="accepted") == [last, first, inner, outer]
    assert ada.next() == after


def test_group_is_accepted_when_its_last_open_child_moves_away(ada):
    group = ada.add(group=True)
    done, moving = ada.add(parent=group), ada.add(parent=group)
    ada.do("accept", done)
    ada.edit(moving, parent=None)
    assert ada.task(group)["status"] == "accepted"


def test_cycles_are_refused_through_any_mix_of_edges(ada):
    one = ada.add()
    two = ada.add(depends_on=[one])
    three = ada.add(depends_on=[two])
    for change in {"depends_on": [one]}, {"depends_on": [three]}, {"parent": one}:
        with refused("CYCLE"):
            ada.edit(one, **change)
    with refused("CYCLE"):
        ada.edit(three, parent=one)
    with refused("CYCLE"):
        ada.add(parent=one, depends_on=[three])
    assert ada.task(one)["ready"]


def test_random_edits_agree_with_a_model_of_the_graph(file_board):
    agent, dice = file_board.operator, random.Random(7)
    tasks = [agent.add() for _ in range(9)]
    links = {task: {"depends_on": [], "parent": None} for task in tasks}
    accepted, cycles = set(), 0

    def waits_for(graph):
        children = {task: {c for c in tasks if graph[c]["parent"] == task} for task in tasks}
        return {task: children[task] | set(graph[task]["depends_on"]) for task in tasks}

    for _ in range(250):
        task = dice.choice(tasks)
        if dice.random() < 0.3:
            agent.do("reopen" if task in accepted else "accept", task)
            accepted ^= {task}
            continue
        change = dice.choice(
            [
                {"depends_on": dice.sample(tasks, dice.randrange(3))},
                {"parent": dice.choice([None, *tasks])},
            ]
        )
        changed = {**links, task: links[task] | change}
        try:
            TopologicalSorter(waits_for(changed)).prepare()
        except CycleError:
            cycles += 1
            with refused("CYCLE"):
                agent.edit(task, **change)
        else:
            agent.edit(task, **change)
            links = changed
        ready = {t for t, on in waits_for(links).items() if t not in accepted and on <= accepted}
        assert set(agent.ids(ready=True)) == ready
    assert cycles > 10


def test_group_is_accepted_however_its_children_come_to_be_finished(ada):
    groups = [ada.add(group=True, project="app", external_id=str(number)) for number in range(3)]
    ada.do("accept", done := ada.add())
    ada.edit(done, parent=groups[0])

    child = ada.add(parent=groups[1])
    ada.do("close", groups[1])
    ada.do("accept", child)
    ada.do("reopen", groups[1])

    issue = {"external_id": "child", "title": "Done", "status": "accepted", "parent": "2"}
    ada.post("/v1/tasks/import", project="app", tasks=[issue])
    assert [ada.task(group)["status"] for group in groups] == ["accepted"] * 3
    assert ada.do("reopen", groups[0])["status"] == "open"


def test_task_with_an_unjudged_delivery_cannot_become_a_group(ada):
    ada.do("deliver", task := ada.add(mode="open"), content="x")
    with refused("CONFLICT", "verdict"):
        ada.edit(task, group=True)
