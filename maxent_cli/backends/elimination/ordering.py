"""The order in which to sum the variables out: the cheapest that a few heuristics find.

Two variables are *neighbours* if some table has both. Summing one out takes a table over it and its neighbours, who are
then all neighbours of each other. The *work* of an order is the cells of those tables, plus a charge for their depth.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from maxent_cli.backends.factors.scopes import TableScope

# A pass over this many cells takes about a second, and the tables about 3 GiB.
MOST_WORK = 2**25
# Each level of the tree costs a few NumPy calls, which take as long as this many cells.
_LEVEL_WORK = 3000

Neighbours = dict[int, set[int]]


@lru_cache(maxsize=2)  # a model is costed and then solved, and the points of a sweep all have the same tables
def elimination_order(sizes: tuple[int, ...], joint: tuple[TableScope, ...]) -> tuple[list[int], float] | None:
    """An order of the variables that are in these joint tables, with its work. None if none is within the limit."""
    whole: Neighbours = defaultdict(set)
    for scope in joint:
        for variable in scope:
            whole[variable].update(scope)
    best, least = None, float(MOST_WORK)
    # Each heuristic yields the variables in turn, and sees the graph as those before have left it.
    for heuristic in (_in_rounds, _sweep, _as_declared, _least_fill):
        graph = {variable: own - {variable} for variable, own in whole.items()}
        order, cells, depth, level = [], 0.0, 0, dict.fromkeys(graph, 1)
        for variable in heuristic(graph, sizes):
            cells, depth = cells + _cells(graph, sizes, variable), max(depth, level[variable])
            if cells + depth * _LEVEL_WORK >= least:
                break
            order.append(variable)
            for other in (neighbours := graph.pop(variable)):
                graph[other] |= neighbours
                graph[other] -= {variable, other}
                level[other] = max(level[other], level[variable] + 1)
        else:
            best, least = order, cells + depth * _LEVEL_WORK
    alone = sum(size for variable, size in enumerate(sizes) if variable not in whole)
    return None if best is None else (best, least + alone)


def _cells(graph: Neighbours, sizes: Sequence[int], variable: int) -> float:
    """The size of the table that summing this variable out would take."""
    return math.prod([sizes[other] for other in graph[variable]], start=float(sizes[variable]))


def _in_rounds(graph: Neighbours, sizes: Sequence[int]) -> Iterator[int]:
    """Many variables of low degree at a time, no two of them neighbours. A chain of n then has log n levels."""
    while graph:
        by_degree = sorted((len(neighbours), variable) for variable, neighbours in graph.items())
        most, touched = 2 * max(by_degree[0][0], 1), set[int]()
        for degree, variable in by_degree:
            if degree <= most and variable not in touched:
                touched |= graph[variable]
                yield variable


def _sweep(graph: Neighbours, sizes: Sequence[int]) -> Iterator[int]:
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


def _as_declared(graph: Neighbours, sizes: Sequence[int]) -> Iterator[int]:
    """The user's own order, which often follows time or space."""
    yield from sorted(graph)


def _least_fill(graph: Neighbours, sizes: Sequence[int]) -> Iterator[int]:
    """Next, the variable that joins the fewest pairs not yet joined, and then the one with the smallest table."""

    def is_narrow(variable: int) -> bool:
        """A hub is met again for each neighbour that goes, which must not take a time in their number."""
        return len(graph[variable]) <= math.log2(MOST_WORK)

    def score(variable: int) -> tuple[float, float, int]:
        if not is_narrow(variable) or (cells := _cells(graph, sizes, variable)) > MOST_WORK:
            return math.inf, math.inf, variable
        return sum([len(graph[variable] - graph[other]) - 1 for other in graph[variable]]), cells, variable

    scores = {variable: score(variable) for variable in graph}
    heap = sorted(scores.values())
    while graph:
        fill, _, variable = entry = heapq.heappop(heap)
        if variable in graph and scores[variable] == entry:
            neighbours = graph[variable]
            yield variable
            for other in neighbours.union(*(graph[other] for other in neighbours if fill and is_narrow(other))):
                scores[other] = score(other)
                heapq.heappush(heap, scores[other])
