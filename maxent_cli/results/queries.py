"""Queries and expectations, answered from the solved distribution."""

import math
from collections.abc import Mapping
from itertools import pairwise

from maxent_cli.diagnostics import Diagnostic, Findings, ProblemError
from maxent_cli.language.comparisons import ORDERINGS
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, call
from maxent_cli.language.writing import write, write_number
from maxent_cli.model.evaluation.judging import UNDEFINED
from maxent_cli.model.evaluation.result_scope import ResultScope
from maxent_cli.model.model import Model
from maxent_cli.results.solution import Expectation

EXPECT_TOLERANCE = 1e-8
# These have no units, and come to 0 only by cancelling. Near 0, `kl` is in doubt by no more than rounding.
_LEAST_SIZES = {"Corr": 1.0, "entropy": 1.0, "kl": 1e-6}


def answer_queries(model: Model, scope: ResultScope, findings: Findings) -> dict[str, float | None]:
    for name, tree in model.queries.items():
        value, reason = _value(tree, scope)
        if math.isnan(value):
            findings.warn("undefined-query", f"the query `{name}` has no value", tree.span.position, reason)
        scope.queries[name] = value
    return {name: None if math.isnan(value) else value for name, value in scope.queries.items()}


def _value(tree: Node, scope: ResultScope) -> tuple[float, str | None]:
    """NaN, and the reason if it is known, for what diverges or is undefined."""
    try:
        value = float(numbers(tree, scope))
    except ProblemError as error:
        cause = error.diagnostics[0]
        if cause.code not in UNDEFINED:
            raise
        at = cause.position
        return math.nan, cause.message + (f" ({at.file}, line {at.line})" if at and cause.code == "bad-cell" else "")
    if math.isfinite(value):
        return value, None
    return math.nan, "it is undefined" if math.isnan(value) else "it is infinite"


def judge_expectations(model: Model, scope: ResultScope, findings: Findings) -> tuple[Expectation, ...]:
    results = []
    for name, statement in model.expectations:
        judge = _Judge(scope, model.queries, statement)
        holds = judge.holds(statement.claim) and not judge.met_undefined
        if not holds:
            hint = "; ".join(judge.seen) or None
            findings.add(Diagnostic("error", "expect", f"`{name}` does not hold", statement.span.position, hint))
        results.append(Expectation(name, holds, statement.span.position))
    return tuple(results)


class _Judge:
    def __init__(self, scope: ResultScope, queries: Mapping[str, Node], statement: Statement) -> None:
        self._scope, self._queries = scope, queries
        self._slack = _value(statement.tolerance, scope)[0] if statement.tolerance else 0.0
        self.seen: list[str] = []
        self.met_undefined = math.isnan(self._slack)

    def holds(self, node: Node) -> bool:
        if node.kind in ("and", "or"):
            return (all if node.kind == "and" else any)([self.holds(arg) for arg in node.args])
        if node.kind == "not":
            return not self.holds(node.args[0])
        if node.kind == "in":
            subject, *options = ((self._shown(arg), arg) for arg in node.args)
            return any(self._gap(subject, option) == 0 for option in options)
        if node.kind != "compare":
            return bool(self._shown(node))
        sides = [(self._shown(arg), arg) for arg in node.args]
        links = zip(node.operators, pairwise(sides), strict=True)
        return all(ORDERINGS[symbol](self._gap(left, right), 0) for symbol, (left, right) in links)

    def _gap(self, left: tuple[float, Node], right: tuple[float, Node]) -> float:
        gap = left[0] - right[0]
        beyond = abs(gap) - self._slack
        # The sizes cost more moments, and most comparisons are settled without them.
        if beyond <= EXPECT_TOLERANCE * max(abs(left[0]), abs(right[0])) < math.inf:
            return 0.0
        return 0.0 if beyond <= EXPECT_TOLERANCE * max(self._size(left[1]), self._size(right[1])) else gap

    def _shown(self, node: Node) -> float:
        if node.kind == "name" and node.word == "inf":
            return math.inf
        value, reason = _value(node, self._scope)
        self.met_undefined |= math.isnan(value)
        if math.isnan(value):
            self.seen.append(f"{write(node)} has no value: {reason}")
        elif node.kind != "number" and not (node.kind == "negate" and node.args[0].kind == "number"):
            self.seen.append(f"{write(node)} is {write_number(value, 10)}")
        return value

    def _size(self, node: Node) -> float:
        """What the value would be if nothing in it cancelled. Its error is in proportion to that."""
        if node.kind in ("sum", "negate"):
            return sum(map(self._size, node.args))
        if node.kind == "product" and set(node.operators) <= {"*", "/"}:
            parts = zip(("*", *node.operators), node.args, strict=True)
            return math.prod(
                self._size(arg) if symbol == "*" else 1 / (abs(_value(arg, self._scope)[0]) or math.inf)
                for symbol, arg in parts
            )
        if node.kind == "name" and node.word in self._queries:
            earlier = dict(list(self._queries.items())[: list(self._queries).index(node.word)])
            return _Judge(self._scope, earlier, Statement(node, node.span))._size(self._queries[node.word])
        size = abs(_value(_without_signs(node), self._scope)[0])
        return max(0.0 if math.isnan(size) else size, _LEAST_SIZES.get(node.word, 0.0))


def _without_signs(node: Node) -> Node:
    if node.kind == "moment" and node.word == "E":
        return Node("moment", node.span, (call("abs", node.args[0]), *node.args[1:]), "E")
    if node.kind == "moment" and node.word == "Cov":
        spreads = tuple(Node("moment", node.span, (operand, *node.args[2:]), "SD") for operand in node.operands)
        return Node("product", node.span, spreads, operators=("*",))
    return node
