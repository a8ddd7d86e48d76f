"""The values of loop variables, as a table with a row for each copy of what the loops repeat."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.language.rounding import is_whole
from maxent_cli.language.tree import Node, Span, walk
from maxent_cli.language.values import Value
from maxent_cli.language.writing import write, write_number
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.evaluation.points import Level
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Indices

# Numbers, or nodes in an array of objects.
Bound = NDArray[Any]


def literal(value: Level, span: Span) -> Node:
    if isinstance(value, str):
        return Node("label", span, word=value)
    return Node("truth" if isinstance(value, bool) else "number", span, number=float(value))


def bound_to(nodes: Iterable[Node]) -> Bound:
    return np.fromiter(nodes, object)


def as_nodes(values: Bound, span: Span) -> Iterator[Node]:
    return iter(values) if values.dtype == object else (Node("number", span, (), "", value) for value in each(values))


def each(values: NDArray[Any], batch: int = 4096) -> Iterator[Any]:
    """As Python's own numbers, without making them all at once."""
    return chain.from_iterable(values[start : start + batch].tolist() for start in range(0, len(values), batch))


@frozen
class Bindings:
    size: int
    columns: Mapping[str, Bound]

    def take(self, rows: Indices) -> "Bindings":
        return Bindings(len(rows), {name: values[rows] for name, values in self.columns.items()})

    def with_columns(self, names: Sequence[str], columns: Sequence[Bound]) -> "Bindings":
        return Bindings(self.size, {**self.columns, **dict(zip(names, columns, strict=True))})

    def appear_in(self, tree: Node) -> bool:
        return bool(self.columns) and any(node.kind == "name" and node.word in self.columns for node in walk(tree))

    def shown(self) -> Iterator[tuple[str, ...]]:
        """Each row's values as text."""
        texts = (
            map(_shown, values) if values.dtype == object else _numerals(values) for values in self.columns.values()
        )
        return zip(*texts, strict=True) if self.columns else iter([()] * self.size)


def _numerals(values: Bound) -> Iterator[str]:
    are_small_wholes = is_whole(values).all() and np.abs(values).max(initial=0) < 1e15
    return map(str, each(values.astype(np.int64))) if are_small_wholes else map(write_number, each(values))


def _shown(node: Node) -> str:
    return node.word if node.kind in ("name", "label") else write(node)


# Outside any loop there is one copy.
UNBOUND = Bindings(1, {})


class BoundScope(PointScope):
    """Constants, and loop variables with all their values at once."""

    def __init__(self, names: Names, bindings: Bindings) -> None:
        super().__init__(names, None, knows_all_labels=False)
        self._bindings = bindings

    def _resolve(self, name: Node) -> Value:
        values = self._bindings.columns.get(name.word)
        if values is None:
            return self.names.constants.lookup(name)
        if values.dtype != object:
            return values
        distinct = {id(node): node for node in values}
        level_of = {
            key: node.number if node.kind == "number" else self.names.level(node) for key, node in distinct.items()
        }
        levels = [level_of[id(node)] for node in values]
        if not any(isinstance(level, str) for level in level_of.values()):
            return np.array(levels, np.float64)
        code_of: dict[Level, int] = {}
        codes = np.array(
            [code_of.setdefault(level, len(code_of)) if level == level else MISSING for level in levels], np.intp
        )
        readings = np.array([np.nan if isinstance(level, str) else level for level in code_of], np.float64)
        return Labels(codes, tuple(map(str, code_of)), None if np.isnan(readings).all() else readings)
