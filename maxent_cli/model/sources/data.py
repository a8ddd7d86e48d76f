"""The observations: the source of `observed`, of contexts and of the likelihood."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.families import spellings
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.tree import Node, Span, walk
from maxent_cli.language.values import Value, on_shared_levels
from maxent_cli.model.evaluation.judging import fault_at, finite_numbers, holds
from maxent_cli.model.evaluation.measures import Measure, MomentScope, Weighted, entropy_of
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.evaluation.points import Part, Points
from maxent_cli.model.support.kinds import Contexts, Rows, Support, Variables
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.table import Table, loose


class Data:
    """Nothing is judged until it is used: by default this is the support's table, which few problems observe."""

    def __init__(self, table: Table, where: Node | None, weight: Node | None, names: Names, position: Position) -> None:
        self.table, self.position = table, position
        self._where, self.weight, self._names = where, weight, names
        # The support's column of a name, if any. Data is read to match it.
        self.counterpart: Callable[[str], Column | None] = lambda name: None
        self.support: Support | None = None
        self._opening = False

    @property
    def was_used(self) -> bool:
        return "_rows" in self.__dict__

    @cached_property
    def _rows(self) -> tuple[PointScope, Floats]:
        if self._opening:
            raise invalid("circular", "the rows and weights of `data` cannot depend on `observed`", self.position)
        self._opening = True
        try:
            return self._counted_rows()
        finally:
            self._opening = False

    def _counted_rows(self) -> tuple[PointScope, Floats]:
        scope = self._scope_at(Points((self.table.size,), (Part(self.table, read=self._read),)))
        if self._where:
            scope = self._scope_at(scope.points.take(np.flatnonzero(holds(self._where, scope))))
        counts = np.ones(scope.points.size)
        if self.weight:
            counts = scope.points.flat(finite_numbers(self.weight, scope))
            if (counts < 0).any():
                raise fault_at(int(counts.argmin()), "negative", self.weight, scope, code="range")
        if not counts.any():
            position = self._where.span.position if self._where else self.position
            raise invalid("no-data", "no row of the data is left to count", position)
        if counts.all():
            return scope, counts
        return self._scope_at(scope.points.take(np.flatnonzero(counts))), counts[counts > 0]

    def _scope_at(self, rows: Points) -> PointScope:
        return PointScope(self._names, rows, is_data=True)

    def like(self, table: Table) -> "Data":
        """Another sample: read as this one is, and weighted so if it has the columns, but with all its rows."""
        needed = self._names.variables_in(self.scope.points, self.weight) if self.weight else []
        weight = self.weight if all(map(table.find, needed)) else None
        other = Data(table, None, weight, self._names, Position(table.source))
        other.counterpart = self.counterpart
        return other

    def reweighted(self, factors: Floats, names: Names) -> "Data":
        """The same rows, even any that now count for nothing. `factors` has an entry for each row of the table."""
        return _Reweighted(self, factors, names)

    def _read(self, table: Table, name: str) -> Column:
        return read_like(table, name, self.counterpart(name))

    @property
    def scope(self) -> PointScope:
        return self._rows[0]

    @property
    def rows(self) -> Indices | None:
        """Which rows of the table count, if not all."""
        return self.scope.points.parts[0].rows

    @property
    def counts(self) -> Floats:
        return self._rows[1]

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def shares(self) -> Floats:
        return self.counts / self.total

    @cached_property
    def _moments(self) -> MomentScope:
        return self.moments(self._names, Weighted(self.scope, self.shares), self.total)

    def around(self, *trees: Node) -> tuple[PointScope, Floats]:
        """Rows at which these trees take all their joint values, and the share of the data that each stands for."""
        return self.scope, self.shares

    def is_of(self, table: Table) -> bool:
        return self.table is table

    def is_prior_of(self, support: Support) -> bool:
        """The same rows of the same table, in the same proportions."""
        if not isinstance(support, Rows) or self.table is not support.table:
            return False

        def by_row(scope: PointScope, shares: Floats) -> Floats:
            rows, everywhere = scope.points.parts[0].rows, np.zeros(self.table.size)
            everywhere[slice(None) if rows is None else rows] = shares
            return everywhere

        space = support.space
        return np.allclose(by_row(space.scope, space.normalised_prior.p), by_row(self.scope, self.shares), 1e-12, 0)

    def moments(self, names: Names, measure: Measure, total: float) -> MomentScope:
        """The scope inside `observed`."""
        return _DataScope(self, names, measure, total)

    def observed(self, call: Node) -> float:
        [inside] = call.args
        if not any(node.is_statistic or _is_entropy(node, self._names) for node in walk(inside)):
            is_varying = any(node.kind == "name" and self._names.varies(node.word) for node in walk(inside))
            hint = f"write `observed(E[{inside.span.text}])`" if is_varying else "such as `E[x]`, or `entropy`"
            raise call.span.error("syntax", "`observed` takes a moment", hint)
        return float(numbers(inside, self._moments))


class _Reweighted(Data):
    def __init__(self, data: Data, factors: Floats, names: Names) -> None:
        super().__init__(data.table, None, data.weight, names, data.position)
        self.counterpart, self.support, self._data, self._factors = data.counterpart, data.support, data, factors

    def _counted_rows(self) -> tuple[PointScope, Floats]:
        data = self._data
        counts = data.counts * (self._factors if data.rows is None else self._factors[data.rows])
        if not counts.any():
            raise invalid("no-data", "no row of the data is left to count", self.position)
        return self._scope_at(data.scope.points), counts


def _is_entropy(node: Node, names: Names) -> bool:
    return (
        node.kind == "name" and node.word == "entropy" and "entropy" not in names.params and not names.varies("entropy")
    )


class _DataScope(MomentScope):
    def __init__(self, data: Data, names: Names, measure: Measure, total: float) -> None:
        super().__init__(names, measure, total)
        self._data = data

    def lookup(self, name: Node) -> Value:
        return np.array(self._entropy_of_outcomes(name.span)) if _is_entropy(name, self.names) else super().lookup(name)

    def _entropy_of_outcomes(self, span: Span) -> float:
        """The plug-in estimate of what the answer's `entropy` is."""
        data, support = self._data, self._data.support
        if isinstance(support, Rows) and support.table is data.table:
            return entropy_of(data.shares)
        if not isinstance(support, Variables) or not all(map(support.has_finite_domain, support.variables)):
            hint = "name what it is the entropy of, as in `observed(entropy(x))`"
            raise span.error("unsupported", "`observed(entropy)` needs a support of finite variables", hint)
        outcomes, given = (
            tuple(Node("name", span, word=name) for name in each)
            for each in (support.variables, support.given if isinstance(support, Contexts) else ())
        )
        return self.statistic(
            Node("call", span, (*outcomes, *([Node("given", span, given)] if given else [])), "entropy")
        )


def read_like(table: Table, name: str, model: Column | None) -> Column:
    """A column in the terms of a variable: as text if that holds labels, and knowing the variable's labels too."""
    if not isinstance(model, Labels):
        return table.column(name)
    if model.readings is not None:
        return table.spelt(name)
    return on_shared_levels(model, table.labels(name))[1]


def counterpart_among(columns: dict[str, Column]) -> Callable[[str], Column | None]:
    by_loose_name = {loose(each): values for name, values in columns.items() for each in (*spellings(name), name)}
    return lambda name: columns[name] if name in columns else by_loose_name.get(loose(name))
