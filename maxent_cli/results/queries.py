"""Queries, answered from the solved distribution."""

import math

from maxent_cli.diagnostics import Findings, ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.logarithms import overflow_in
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.judging import UNDEFINED
from maxent_cli.model.evaluation.result_scope import ResultScope
from maxent_cli.model.model import Model


def answer_queries(model: Model, scope: ResultScope, findings: Findings) -> dict[str, float | None]:
    for name, tree in model.queries.items():
        value, reason = value_or_reason(tree, scope)
        if math.isnan(value):
            findings.warn("undefined-query", f"the query `{name}` has no value", tree.span.position, reason)
        scope.queries[name] = value
    return {name: None if math.isnan(value) else value for name, value in scope.queries.items()}


def value_or_reason(tree: Node, scope: ResultScope) -> tuple[float, str | None]:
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
    if overflow := overflow_in(tree, scope):
        return math.nan, f"it overflows: {overflow}"
    return math.nan, "it is undefined" if math.isnan(value) else "it is infinite"
