"""Expressions as *terms*: the parts of a sum or a product, each evaluated on the small grid of its own variables."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.factors.scopes import Scope
from maxent_cli.diagnostics import Diagnostic, ProblemError
from maxent_cli.language.evaluate import condition, numbers
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.logarithms import signed_log
from maxent_cli.language.rounding import Numbers
from maxent_cli.language.tree import Node
from maxent_cli.language.writing import write
from maxent_cli.model.evaluation.judging import fault_at
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.evaluation.points import Points
from maxent_cli.model.evaluation.splitting import Splitter
from maxent_cli.model.support.domains import count_of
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
    scope: Scope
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
        self.support, self.columns, self.names = support, support.finite, support.space.scope.names
        self.variables, self._specimens = list(self.columns), support.space.scope
        self.sizes = [count_of(column) for column in self.columns.values()]
        self.splitter = Splitter(self._specimens, dict(zip(self.variables, self.sizes, strict=True)))
        self._number = {name: at for at, name in enumerate(self.variables)}
        self._tables: dict[Hashable, Floats] = {}
        self._domains: dict[int, Hashable] = {}

    def sum_of(self, tree: Node) -> TermSum:
        """The tree as a sum, with its products of sums multiplied out."""
        summands = self.splitter.summands(tree)
        offset = math.fsum([weight for weight, part in summands if part is None])
        return TermSum(offset, [self.term(part, weight) for weight, part in summands if part])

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
        return [self.term(part, 1.0, _log_of_truth) for part in self.splitter.conjuncts(tree)]

    def term(self, part: Node, weight: float = 1.0, evaluator: Evaluator = numbers) -> Term:
        if (
            part.kind == "name" and self.splitter.sizes.get(part.word, 1) > 1
        ):  # a network has tens of thousands of these
            scope: Scope = (self._number[part.word],)
            key: Hashable = (evaluator, id(self.columns[part.word]))
        else:
            scope = self.scope_of(part)
            key = (evaluator, self.sizes[scope[0]], self._pattern(part, scope))
        if (table := self._tables.get(key)) is None:
            grid = self.grid(scope, part)
            try:
                table = self._tables[key] = np.array(grid.points.flat(evaluator(part, grid)), np.float64)
            except ProblemError:
                evaluator(part, self._specimens)  # the same error, with hints that know every variable
                raise
        return Term(weight, scope, table, part, evaluator is not numbers)

    def require_defined(self, term: Term, among: Mask) -> None:
        """Raises if the term is undefined at one of these cells of its table."""
        if (bad := among & term.is_undefined(term.weight * term.table)).any():
            cell, grid = int(bad.argmax()), self.grid(term.scope, term.part)
            if term.is_log:
                log_prior_at(term.part, grid, bad)
            raise fault_at(cell, "undefined" if np.isnan(term.table[cell]) else "infinite", term.part, grid)

    def scope_of(self, *trees: Node) -> Scope:
        """Without the variables that have only one value. A constant counts as a function of the first."""
        used = (self._number[name] for name in self.splitter.variables(*trees))
        return tuple(sorted([at for at in used if self.sizes[at] > 1])) or (0,)

    def grid(self, scope: Scope, *trees: Node) -> PointScope:
        """The cells of a table, as points at which these trees can be evaluated."""
        if len(scope) > 1 and math.prod(float(self.sizes[at]) for at in scope) > MOST_CELLS:
            raise TooWide(trees[0], len(scope))
        used = dict.fromkeys([*(self.variables[at] for at in scope), *self.splitter.variables(*trees)])
        return PointScope(self.names, Points.grid({name: self.columns[name] for name in used}))

    def _pattern(self, node: Node, scope: Scope) -> Hashable:
        """The node, with each variable replaced by its place in the scope and its values."""
        if node.kind == "name" and (at := self._number.get(node.word)) is not None:
            return scope.index(at) if at in scope else None, self._domain(self.columns[node.word])
        if node.kind == "name" or node.is_call("observed"):
            return node, node.word in self.names.params or scope
        if not node.args:
            return node
        return node.kind, node.word, node.operators, *[self._pattern(arg, scope) for arg in node.args]

    def _domain(self, column: Column) -> Hashable:
        if id(column) not in self._domains:
            self._domains[id(column)] = (
                (column.levels, column.codes.tobytes()) if isinstance(column, Labels) else column.tobytes()
            )
        return self._domains[id(column)]


def _log(part: Node, scope: PointScope) -> Numbers:
    sign, logs = signed_log(part, scope)
    return np.where((sign < 0) & (logs > -np.inf), np.nan, logs)


def _log_of_size(part: Node, scope: PointScope) -> Numbers:
    return signed_log(part, scope)[1]


def _log_of_truth(part: Node, scope: PointScope) -> Numbers:
    logs: Numbers = np.log(condition(part, scope).astype(np.float64))
    return logs
