"""Where things go in the pictures: a plan's graph, and a sparkline."""

from statistics import mean
from typing import NamedTuple

from tallyboard.board.plans.reading import Plan, Step

NODE_WIDTH, NODE_HEIGHT, ACROSS, DOWN, TOP = 184, 52, 232, 66, 26
SPARK_HEIGHT = 22


class Node(NamedTuple):
    step: Step
    x: int
    y: int


class Graph(NamedTuple):
    nodes: list[Node]
    edges: list[str]
    """SVG paths."""
    columns: list[int]
    width: int
    height: int


def lay_out(plan: Plan) -> Graph:
    """A column for each wave. A task goes near those that it waits for, so fewer edges cross."""
    steps, placed = {step.key: step for step in plan.steps}, dict[str, Node]()

    def pull(key: str) -> float:
        return mean([placed[other].y for other in steps[key].depends_on] or [0])

    columns = [2 + number * ACROSS for number in range(len(plan.waves))]
    for x, wave in zip(columns, plan.waves, strict=True):
        for row, key in enumerate(sorted(wave, key=pull)):
            placed[key] = Node(steps[key], x, TOP + row * DOWN)
    edges = [_edge(placed[key], node) for node in placed.values() for key in node.step.depends_on]
    width = max(columns, default=0) + NODE_WIDTH + 2
    return Graph(
        [*placed.values()], edges, columns, width, TOP + DOWN * max(map(len, plan.waves), default=0)
    )


def _edge(source: Node, target: Node) -> str:
    x, y, end = source.x + NODE_WIDTH, source.y + NODE_HEIGHT // 2, target.y + NODE_HEIGHT // 2
    bend = (ACROSS - NODE_WIDTH) // 2
    if target.x - source.x == ACROSS:
        return f"M{x} {y}C{x + bend} {y} {x + bend} {end} {target.x} {end}"
    # Through the gap between two rows, or it would seem to start at a task that it passes behind.
    gap, turn = source.y + (NODE_HEIGHT + DOWN) // 2, target.x - 2 * bend
    leaving = f"M{x} {y}C{x + bend} {y} {x + bend} {gap} {x + 2 * bend} {gap}"
    return f"{leaving}H{turn}C{turn + bend} {gap} {turn + bend} {end} {target.x} {end}"


def bars(counts: list[int]) -> list[int]:
    """Each day's height. A day with nothing is a hairline."""
    most = max([*counts, 1])
    return [max(round(SPARK_HEIGHT * count / most), 3) if count else 1 for count in counts]
