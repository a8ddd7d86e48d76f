"""The order in which to sum the variables out: the cheapest that a few heuristics find."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from maxent_cli.backends.elimination import settings
from maxent_cli.backends.factors.scopes import Scope

Neighbours = dict[int, set[int]]
# Yields each variable in turn, and sees the graph as the ones before have left it.
Heuristic = Callable[[Neighbours, list[int]], Iterator[int]]


def elimination_order(sizes: list[int], joint: Iterable[Scope]) -> tuple[list[int], float] | None:
    """Of the variables in these tables, with the work of a pass. None if every order found takes too much."""
    graph: Neighbours = defaultdict(set)
    for scope in joint:
        for variable in scope:
            graph[variable].update(scope)
    best, least = None, float(settings.MOST_WORK)
    for heuristic in (_in_rounds, _sweep, _as_declared, _least_fill):
        neighbours = {variable: own - {variable} for variable, own in graph.items()}
        if found := _followed(heuristic, neighbours, sizes, least):
            best, least = found, found[1]
    return best


def _followed(heuristic: Heuristic, graph: Neighbours, sizes: list[int], most: float) -> tuple[list[int], float] | None:
    order, cells, depth = [], 0.0, 0
    level = dict.fromkeys(graph, 1)
    for variable in heuristic(graph, sizes):
        cells, depth = cells + _cells(graph, sizes, variable), max(depth, level[variable])
        if cells + depth * settings.LEVEL_WORK >= most:
            return None
        order.append(variable)
        around = graph.pop(variable)
        for other in around:
            graph[other] |= around
            graph[other] -= {variable, other}
            level[other] = max(level[other], level[variable] + 1)
    return order, cells + depth * settings.LEVEL_WORK


def _cells(graph: Neighbours, sizes: list[int], variable: int) -> float:
    return math.prod([sizes[other] for other in graph[variable]], start=float(sizes[variable]))


def _in_rounds(graph: Neighbours, sizes: list[int]) -> Iterator[int]:
    """Many variables of low degree at a time, no two of them neighbours. A chain of n then has log n levels."""
    while graph:
        by_degree = sorted((len(around), variable) for variable, around in graph.items())
        most, touched = 2 * max(by_degree[0][0], 1), set[int]()
        for degree, variable in by_degree:
            if degree <= most and variable not in touched:
                touched |= graph[variable]
                yield variable


def _sweep(graph: Neighbours, sizes: list[int]) -> Iterator[int]:
    """Breadth first from a far end (Cuthill and McKee 1969), which crosses a lattice by its diagonals."""
    for start in sorted(graph):
        if start in graph:
            yield from _breadth_first(graph, _breadth_first(graph, start)[-1])


def _breadth_first(graph: Neighbours, start: int) -> list[int]:
    order, seen = [start], {start}
    for variable in order:
        new = sorted(graph[variable] - seen, key=lambda other: (len(graph[other]), other))
        seen.update(new)
        order += new
    return order


def _as_declared(graph: Neighbours, sizes: list[int]) -> Iterator[int]:
    yield from sorted(graph)


def _least_fill(graph: Neighbours, sizes: list[int]) -> Iterator[int]:
    """Next, the variable that joins the fewest pairs not yet joined, and then the one with the smallest table."""

    def score(variable: int) -> tuple[float, float, int]:
        around, cells = graph[variable], _cells(graph, sizes, variable)
        if cells > settings.MOST_WORK:
            return math.inf, cells, variable
        return sum([len(around - graph[other]) - 1 for other in around]), cells, variable

    def quick_score(variable: int) -> tuple[float, float, int]:
        """A hub is scored again for each neighbour that goes, which must not take a time in their number."""
        return (math.inf, math.inf, variable) if len(graph[variable]) > widest else score(variable)

    widest = math.log2(settings.MOST_WORK)
    scores = {variable: quick_score(variable) for variable in graph}
    heap = sorted(scores.values())
    while graph:
        entry = heapq.heappop(heap)
        if (variable := entry[2]) in graph and scores[variable] == entry:
            around = graph[variable]
            yield variable
            further = [graph[other] for other in around if entry[0] and len(graph[other]) <= widest]
            for other in around.union(*further):
                scores[other] = quick_score(other)
                heapq.heappush(heap, scores[other])
