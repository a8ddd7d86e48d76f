"""Monte Carlo errors: every figure of an estimate is worked out again from each independent batch of its sample.

A figure's error is its scatter among the batches, widened for the error in λ. It is at least what the figure would move
by if the sample were reweighted to meet the targets: near a phase transition, the collective figures bear most of that.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Answer, Batches
from maxent_cli.diagnostics import Findings, listed
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.env import ResultScope
from maxent_cli.results.figures import NamedFigures
from maxent_cli.results.queries import answer_queries, value_or_reason
from maxent_cli.results.solution import Query, Solution
from maxent_cli.solver.arrays import Floats

# A figure needs a value in this share of the batches. With fewer, those that have one are too alike to show its error.
_LEAST_DEFINED = 0.75


class McErrors:
    """The errors of an estimate, whose queries have been answered in `scope`."""

    def __init__(self, answer: Answer, batches: Batches, scope: ResultScope) -> None:
        self._answer, self._batches, self._scope = answer, batches, scope

    def _answered(self, scope: ResultScope) -> ResultScope:
        answer_queries(self._answer.model, scope, Findings())
        return scope

    @cached_property
    def _nudged(self) -> tuple[ResultScope, float]:
        measure, share = self._batches.nudged()
        return self._answered(self._scope.under(measure)), share

    @cached_property
    def _scopes(self) -> list[ResultScope]:
        answers = self._batches.answers
        return [self._answered(ResultScope(own.model.env, own.measure, NamedFigures(own))) for own in answers]

    def of(self, tree: Node) -> float | None:
        """The error of anything that a query may say. None if too few batches give it a value."""
        figures = self._answer.figures
        named = {"entropy": figures.entropy, "kl": figures.kl}.get(tree.word)
        if named and tree.kind == "summary":
            return named.mc_error
        return self._error(lambda scope: value_or_reason(tree, scope)[0])

    def _of_query(self, name: str) -> float | None:
        return self._error(lambda scope: scope.queries[name])

    def _error(self, value: Callable[[ResultScope], float]) -> float | None:
        error = float(_scatter([*map(value, self._scopes)])) * self._batches.widening
        if error > 0:
            nudged, share = self._nudged
            error = float(np.fmax(error, abs(value(nudged) - value(self._scope)) / share))
        return None if math.isnan(error) else error

    def added_to(self, solution: Solution) -> Solution:
        """The solution as an estimate. A constraint's error is that of `achieved`: λ's shows in its residual."""
        trees, queries, findings = self._answer.model.queries, dict(solution.queries), Findings()
        doubted = []
        for name in [name for name, query in queries.items() if query.value is not None]:
            if (error := self._of_query(name)) is None:
                queries[name], hint = Query(None), "too few sampled outcomes bear on it"
                findings.warn("undefined-query", f"the query `{name}` has no value", trees[name].span.position, hint)
            elif math.isnan(self._nudged[0].queries[name]):
                doubted.append(name)
            else:
                queries[name] = replace(queries[name], mc_error=error)
        if doubted:
            first, names = trees[doubted[0]], listed((f"`{name}`" for name in doubted), 4)
            hint = f"{'in the first, ' if doubted[1:] else ''}{value_or_reason(first, self._nudged[0])[1]}"
            findings.warn("no-standard-error", f"no Monte Carlo error for {names}", first.span.position, hint)
        figures = [answer.figures for answer in self._batches.answers]
        assert solution.constraints is not None
        return replace(
            solution,
            status="estimated",
            diagnostics=(*solution.diagnostics, *findings),
            constraints=replace(solution.constraints, mc_error=_scatter([own.achieved for own in figures])),
            queries=queries,
            log_z_error=None if solution.log_z is None else float(_scatter([own.log_z for own in figures])),
        )


def _scatter(by_batch: object) -> Floats:
    """The standard error of the mean down the first axis, among the values that are defined. NaN if too few are."""
    values = np.ma.masked_invalid(np.array(by_batch, float))
    # From one of their own, so that equal values have no scatter at all.
    errors = (values - values.max(axis=0)).std(axis=0, ddof=1) / np.sqrt(values.count(axis=0))
    # The batches that lack a rare event would have been the furthest out, so the rest understate the error. For the
    # logarithm of a Poisson count, dividing by the square of their share puts that right to within a fifth.
    defined = values.count(axis=0) / len(values)
    return np.where(defined >= _LEAST_DEFINED, errors / defined**2, np.nan)
