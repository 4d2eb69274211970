"""Checking a graph of keys, and putting it in order."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from tallyboard.core.errors import TallyError, nearest

Graph = Mapping[str, Sequence[str]]
"""Each key, and the keys that it waits for."""


def checked(edges: Iterable[tuple[str, Sequence[str]]]) -> Graph:
    pairs = list(edges)
    graph = dict(pairs)
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise TallyError("INVALID_BODY", f"Two tasks have the key `{key}`. Rename one.")
    for key, others in graph.items():
        for other in others:
            if other not in graph:
                message = (
                    f"`{key}` waits for `{other}`, which is no task here.{nearest(other, graph)}"
                )
                raise TallyError("INVALID_BODY", message)
    waves(graph)
    return graph


def waves(graph: Graph) -> list[list[str]]:
    """A task's wave is one after the latest of those that it waits for."""
    sorter, places = TopologicalSorter(graph), {key: place for place, key in enumerate(graph)}
    try:
        sorter.prepare()
    except CycleError as cycle:
        path = " → ".join(cycle.args[1][:20])
        raise TallyError("CYCLE", f"These would wait for each other: {path}. Cut a link.") from None
    found = []
    while wave := sorter.get_ready():
        found.append(sorted(wave, key=places.__getitem__))
        sorter.done(*wave)
    return found


def critical_first(graph: Graph) -> list[str]:
    """The keys, by the length of the longest chain that waits for each."""
    chain = dict.fromkeys(graph, 0)
    for wave in reversed(waves(graph)):
        for key in wave:
            for other in graph[key]:
                chain[other] = max(chain[other], chain[key] + 1)
    return sorted(graph, key=lambda key: -chain[key])
