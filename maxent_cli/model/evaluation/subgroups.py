"""The points at which `g = value` holds, found without a pass over all of them.

A table by group is many copies of `E[f | g = value]`. Evaluated one by one, they would cost groups × rows. So once the
same keys have been tested a few times, the points are sorted by them, and each later copy costs only its own rows.
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from maxent_cli.language.evaluate import condition, numbers
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.language.rounding import is_whole
from maxent_cli.language.tree import Node, call, constant, unwrapped
from maxent_cli.language.uses import uses
from maxent_cli.model.evaluation.levels import grouped, values_at
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.solver.arrays import Indices

# A sort costs about as much as this many passes.
_TESTS_BEFORE_SORTING = 3
# On fewer points, a pass costs less than picking some out.
_FEWEST_POINTS = 2**13
_LITERALS = ("number", "truth", "label", "numeral")


class Subgroup(NamedTuple):
    """Some of a scope's points: their numbers, in order, and a scope of their own."""

    rows: Indices
    scope: PointScope


class _Lookup(NamedTuple):
    """A tree that was asked about, its tests, and the points that pass them."""

    tree: Node
    tests: list[Node]
    group: Subgroup


class _SortedPoints:
    """A scope's points, grouped by the values of some keys."""

    def __init__(self, keys: Sequence[Node], scope: PointScope) -> None:
        self._groups = grouped(keys, scope)
        # It has one point of each group.
        self._firsts = scope.at(scope.points.take(self._groups.first))
        levels = [_plain_levels(values_at(key, self._firsts), self._firsts) for key in keys]
        self._group_of = {own: at for at, own in enumerate(zip(*levels, strict=True))} if all(levels) else {}

    def rows_named(self, tests: Sequence[Node]) -> Indices | None:
        """The points that pass these tests, one for each key, if their literals are plainly one group's levels."""
        literals = (side for test in tests for side in test.args if side.kind in ("number", "label"))
        found = self._group_of.get(tuple(own.word if own.kind == "label" else own.number for own in literals))
        return None if found is None else self._groups.rows[found]

    def rows_passing(self, tests: Sequence[Node]) -> Indices:
        """The points that fail none of these tests, found by trying one point of each group."""
        # A test that is undefined for a group does not rule it out, so that evaluating the tree says so.
        may_hold = reduce(np.logical_and, (condition(test, self._firsts) != 0 for test in tests))
        chosen = [self._groups.rows[at] for at in np.flatnonzero(self._firsts.points.flat(may_hold)).tolist()]
        return np.sort(np.concatenate([np.zeros(0, np.intp), *chosen]))


def _plain_levels(values: Column, scope: PointScope) -> list[str] | list[float]:
    """A key's value at each point, if each equals only itself: whole numbers, or words, with none missing."""
    if isinstance(values, Labels):
        is_plain = values.readings is None and values.codes.min() != MISSING
        return [values.levels[code] for code in scope.points.flat(values.codes).tolist()] if is_plain else []
    return list(scope.points.flat(values).tolist()) if values.dtype != bool and is_whole(values).all() else []


class Subgroups:
    """An index of one scope's points, by whichever keys are tested often."""

    def __init__(self, scope: PointScope) -> None:
        self._scope = scope
        self._tests = Counter[tuple[Node, ...]]()
        self._sorted: dict[tuple[Node, ...], _SortedPoints] = {}
        self._is_finite: dict[Node, bool] = {}
        # A conditional mean asks about its condition, and then about its feature under that condition.
        self._last: _Lookup | None = None

    def holding(self, tree: Node) -> Subgroup | None:
        """Points outside which the tree is 0, as its tests for equality show. None if it must be evaluated on all."""
        if self._last and self._last.tree is tree:
            return self._last.group
        tests = self._tests_in(tree) if self._scope.points.size >= _FEWEST_POINTS else []
        if not tests:
            return None
        if self._last is None or self._last.tests != tests:
            keys = tuple(dict.fromkeys(key for test in tests for key in _keys_of(test)))
            self._tests[keys] += 1
            if self._tests[keys] <= _TESTS_BEFORE_SORTING:
                return None
            index = self._sorted.get(keys) or self._sorted.setdefault(keys, _SortedPoints(keys, self._scope))
            named = index.rows_named(tests)
            rows = index.rows_passing(tests) if named is None else named
            scope = self._scope.at(self._scope.points.take(rows))
            scope.truths = () if named is None else tests
            self._last = _Lookup(tree, tests, Subgroup(rows, scope))
        return self._last.group

    def keys_tested(self, tree: Node) -> list[Node]:
        """The expressions that have one value wherever the tree is not 0."""
        return [_keys_of(test)[0] for test in self._tests_in(tree)]

    def _tests_in(self, tree: Node) -> list[Node]:
        """Tests `key = literal` that must all hold wherever the tree is not 0."""
        tree = unwrapped(tree)
        if tree.kind == "compare":
            sides = [side.kind in _LITERALS for side in tree.args]
            return [tree] if tree.operators == ("=",) and sides[0] != sides[1] else []
        if tree.kind == "among" or tree.is_call("members"):
            members = self._scope.points.members
            tests = self._tests_in(tree.args[0]) if members and len(self._scope.points.parts) == 1 else []
            return [test for test in tests if members and not members.are_meant_by(test)]
        if tree.kind == "known":
            return [tree.with_args([test, *_own_columns(test, tree)]) for test in self._tests_in(tree.args[0])]
        if tree.kind == "if" and tree.args[2] == constant(0, tree.span):
            return self._tests_in(tree.args[1])
        if tree.kind == "product" and set(tree.operators) == {"*"}:
            found = [self._tests_in(factor) for factor in tree.args]
            others = (factor for factor, own in zip(tree.args, found, strict=True) if not own)
            # 0 times an undefined factor is undefined.
            return [*chain(*found)] if any(found) and all(map(self._is_finite_everywhere, others)) else []
        return [test for part in tree.args for test in self._tests_in(part)] if tree.kind == "and" else []

    def _is_finite_everywhere(self, tree: Node) -> bool:
        if (members := self._scope.points.members) and members.are_meant_by(tree):
            return False
        if tree not in self._is_finite:
            self._is_finite[tree] = bool(np.isfinite(numbers(tree, self._scope)).all())
        return self._is_finite[tree]


def _own_columns(test: Node, known: Node) -> list[Node]:
    return [column for column in known.args[1:] if column.word in uses(test).columns]


def _keys_of(test: Node) -> list[Node]:
    """What the test's value is a function of."""
    if test.kind == "known":
        return [*_keys_of(test.args[0]), *(call("missing", column) for column in test.args[1:])]
    return [side for side in test.args if side.kind not in _LITERALS]
