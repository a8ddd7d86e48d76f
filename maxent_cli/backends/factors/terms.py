"""Expressions as *terms*: the parts of a sum or a product, each evaluated on the small grid of its own variables."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.factors.scopes import TableScope
from maxent_cli.diagnostics import Diagnostic, ProblemError
from maxent_cli.language.evaluate import condition, numbers
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.logarithms import signed_log
from maxent_cli.language.rounding import Numbers
from maxent_cli.language.tree import Node
from maxent_cli.language.uses import uses
from maxent_cli.language.writing import write
from maxent_cli.model.evaluation.judging import fault_at
from maxent_cli.model.evaluation.points import Points, PointScope
from maxent_cli.model.evaluation.splitting import Splitter, conjuncts
from maxent_cli.model.support.kinds import Variables
from maxent_cli.model.support.space import log_prior_at
from maxent_cli.solver.arrays import Floats, Mask

# The cells of one term's table: 22 binary variables, or 32 MiB.
MOST_CELLS = 2**22
_LONGEST_QUOTE = 80

Evaluator = Callable[[Node, PointScope], Numbers]


class Term(NamedTuple):
    """`weight` × `table`. Terms that differ only in their variables' names share one table, so never change it."""

    weight: float
    scope: TableScope
    # Flat, with NaN or an infinity where the part is undefined.
    table: Floats
    part: Node
    # Whether the table is the logarithm of a weight, and so may be −∞.
    is_log: bool = False

    def is_undefined(self, values: Floats) -> Mask:
        """Where some multiples of its table are no number that it may take."""
        return ~(values < np.inf) if self.is_log else ~np.isfinite(values)


class TermSum(NamedTuple):
    """An expression as a constant plus some terms."""

    constant: float
    terms: list[Term]


class TooWide(ProblemError):
    """A part ties too many variables together."""

    def __init__(self, part: Node, count: int, code: str = "limit") -> None:
        text = write(part) if len(part.span.text) > _LONGEST_QUOTE or not part.span.text else part.span.text
        text = text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…"
        message = f"`{text}` ties {count:,} variables together, on a support that is too large to list"
        hint = f"there it must be a sum of terms, each with at most {MOST_CELLS:,} combinations of values"
        super().__init__(Diagnostic("error", code, message, part.span.position, hint))


class Tabulator:
    """Makes terms from expressions. It numbers the variables of a support, and `sizes` counts the values of each."""

    def __init__(self, support: Variables) -> None:
        self.support, self.columns, self.variables = support, support.finite, list(support.finite)
        self.splitter = Splitter(self.columns)
        self.sizes = list(self.splitter.sizes.values())
        self._number = {name: at for at, name in enumerate(self.variables)}
        # Variables with the same values have the same domain. Those of one family share the very column.
        distinct = {id(column): column for column in self.columns.values()}
        contents = {key: _contents(column) for key, column in distinct.items()}
        self._domains = [contents[id(column)] for column in self.columns.values()]
        self._tables: dict[Hashable, Floats] = {}

    def sum_of(self, tree: Node) -> TermSum:
        """The tree as a sum, with its products of sums multiplied out."""
        offset, parts = self.splitter.summands(tree)
        return TermSum(offset, [self.term(part, weight) for weight, part in parts])

    def terms_of(self, tree: Node) -> list[Term]:
        """Terms that sum to the tree. Its constant is one of them, in the first variable's table."""
        offset, terms = self.sum_of(tree)
        return [*terms, Term(offset, (0,), np.ones(self.sizes[0]), tree)]

    def log_of(self, weight: Node) -> list[Term]:
        """Terms that sum to its logarithm: −∞ where a factor is 0, and NaN where it is negative."""
        return [
            self.term(part, exponent, _log_of_size if exponent % 2 == 0 else _log)
            for exponent, part in self.splitter.factors(weight)
        ]

    def log_of_condition(self, tree: Node) -> list[Term]:
        """Terms that are 0 where their part of it holds, and −∞ where it does not."""
        return [self.term(part, 1.0, _log_of_truth) for part in conjuncts(tree)]

    def term(self, part: Node, weight: float = 1.0, evaluator: Evaluator = numbers) -> Term:
        """The term weight × evaluator(part). Parts of one pattern are evaluated once."""
        if part.kind == "name" and not part.definition and self.sizes[at := self._number[part.word]] > 1:
            scope: TableScope = (at,)  # a network has tens of thousands of these
            key: Hashable = (evaluator, self._domains[at])
        else:
            scope = self.scope_of(part)
            key = (evaluator, self.sizes[scope[0]], self._pattern(part, scope))
        if (table := self._tables.get(key)) is None:
            grid = self.grid(scope, part)
            table = self._tables[key] = np.array(grid.points.flat(evaluator(part, grid)), np.float64)
        return Term(weight, scope, table, part, evaluator is not numbers)

    def require_defined(self, term: Term, among: Mask) -> None:
        """Raises if the term is undefined at one of these cells of its table."""
        if (bad := among & term.is_undefined(term.weight * term.table)).any():
            cell, grid = int(bad.argmax()), self.grid(term.scope, term.part)
            if term.is_log:
                log_prior_at(term.part, grid, bad)
            raise fault_at(cell, "undefined" if np.isnan(term.table[cell]) else "infinite", term.part, grid)

    def scope_of(self, *trees: Node) -> TableScope:
        """The trees' variables, but for those with only one value. A constant counts as a function of the first."""
        used = (self._number[name] for name in uses(*trees).columns)
        return tuple(sorted([at for at in used if self.sizes[at] > 1])) or (0,)

    def fits(self, scope: TableScope, most_cells: int) -> bool:
        """Whether a table over these variables has no more cells than this. A variable's own always fits."""
        return len(scope) == 1 or math.prod(float(self.sizes[at]) for at in scope) <= most_cells

    def grid(self, scope: TableScope, *trees: Node) -> PointScope:
        """The cells of a table, as points at which these trees can be evaluated."""
        if not self.fits(scope, MOST_CELLS):
            raise TooWide(trees[0], len(scope))
        used = [*(self.variables[at] for at in scope), *uses(*trees).columns]
        return PointScope(Points.grid({name: self.columns[name] for name in used}))

    def _pattern(self, node: Node, scope: TableScope) -> Hashable:
        """The node, with each variable replaced by its place in the scope and its values."""
        if node.definition:
            return node, scope
        if node.kind == "name":
            at = self._number[node.word]
            return scope.index(at) if at in scope else None, self._domains[at]
        if not node.args:
            return node
        return node.kind, node.word, node.operators, *[self._pattern(arg, scope) for arg in node.args]


def _contents(column: Column) -> Hashable:
    return (column.levels, column.codes.tobytes()) if isinstance(column, Labels) else column.tobytes()


def _log(part: Node, scope: PointScope) -> Numbers:
    """NaN where the part is negative. It is worked out in logarithms, so it does not overflow."""
    sign, logs = signed_log(part, scope)
    return np.where((sign < 0) & (logs > -np.inf), np.nan, logs)


def _log_of_size(part: Node, scope: PointScope) -> Numbers:
    return signed_log(part, scope)[1]


def _log_of_truth(part: Node, scope: PointScope) -> Numbers:
    logs: Numbers = np.log(condition(part, scope).astype(np.float64))
    return logs
