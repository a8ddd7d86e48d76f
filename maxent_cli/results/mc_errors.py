"""Monte Carlo errors: every figure is worked out again from each independent batch of an estimate's outcomes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Answer, Batches
from maxent_cli.backends.figures import Information
from maxent_cli.diagnostics import Findings
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.result_scope import ResultScope
from maxent_cli.results.figures import figures_from
from maxent_cli.results.queries import answer_queries, value_or_reason
from maxent_cli.results.solution import Constraints, Query, Solution
from maxent_cli.solver.arrays import Floats


class McErrors:
    def __init__(self, batches: Batches, table: Constraints, scope: ResultScope) -> None:
        """`scope` is that of the whole sample."""
        self._batches, self._table, self._scope = batches, table, scope

    @cached_property
    def _nudged(self) -> tuple[ResultScope, float]:
        measure, share = self._batches.nudged()
        scope = self._scope.under(measure)
        answer_queries(self._batches.answers[0].model, scope, Findings())
        return scope, share

    @cached_property
    def _achieved(self) -> Floats:
        """Batches × constraints."""
        return np.array([answer.figures.achieved for answer in self._batches.answers])

    @cached_property
    def _scopes(self) -> list[ResultScope]:
        table, scopes = self._table, []
        for answer, achieved in zip(self._batches.answers, self._achieved, strict=True):
            own = replace(table, residual=achieved - np.clip(achieved, table.low, table.high))
            figures = figures_from(answer.figures, own)
            scopes.append(ResultScope(answer.model.names, answer.measure, figures))
            answer_queries(answer.model, scopes[-1], Findings())
        return scopes

    def of(self, tree: Node) -> float | None:
        """Of anything that a query may say. None if too few batches give it a value."""
        if tree.kind == "name" and tree.word in ("entropy", "kl") and tree.word not in self._scopes[0].queries:
            return self._of_information(
                lambda answer: answer.figures.entropy if tree.word == "entropy" else answer.figures.kl
            )
        return self._of_figure(tree, lambda scope: value_or_reason(tree, scope)[0])

    def _of_query(self, name: str, tree: Node) -> float | None:
        return self._of_figure(tree, lambda scope: scope.queries[name])

    def _of_figure(self, tree: Node, value: Callable[[ResultScope], float]) -> float | None:
        error = float(_scatter(np.array([*map(value, self._scopes)]))) * self._batches.widening
        if error > 0:
            # The fit's error is not spread evenly: near a phase transition, most of it is in the collective figures.
            nudged, share = self._nudged
            error = float(np.fmax(error, abs(value(nudged) - value(self._scope)) / share))
        if error == 0 and tree.kind == "moment" and tree.word == "P":
            # An event that was never seen, or always, has no scatter, and could still be off by one outcome.
            given = self._scope.measure.mean(tree.condition) if tree.condition else 1.0
            return 1 / max(given * self._batches.outcomes, 1)
        return None if math.isnan(error) else error

    def _of_information(self, figure: Callable[[Answer], Information | None]) -> float | None:
        nats = [own.nats for own in map(figure, self._batches.answers) if own]
        return (
            math.hypot(_scatter(np.array(nats)) * self._batches.widening, self._batches.entropy_bias) if nats else None
        )

    def added_to(self, solution: Solution) -> Solution:
        """A constraint's error is that of `achieved` alone: how far λ is off shows in its residual."""
        answers, entropy, kl = self._batches.answers, solution.entropy, solution.kl
        queries = {
            name: replace(query, mc_error=self._of_query(name, tree))
            for name, tree in answers[0].model.queries.items()
            if (query := solution.queries[name]).value is not None
        }
        findings = Findings()
        for name in [name for name, query in queries.items() if query.mc_error is None]:
            queries[name], at = Query(None), answers[0].model.queries[name].span.position
            findings.warn(
                "undefined-query", f"the query `{name}` has no value", at, "too few sampled outcomes bear on it"
            )
        log_zs = [log_z for answer in answers if (log_z := answer.figures.log_z) is not None]
        return replace(
            solution,
            status="estimated",
            diagnostics=(*solution.diagnostics, *findings),
            constraints=replace(self._table, mc_error=_scatter(self._achieved)),
            queries={**solution.queries, **queries},
            entropy=entropy and replace(entropy, mc_error=self._of_information(lambda answer: answer.figures.entropy)),
            kl=kl and replace(kl, mc_error=self._of_information(lambda answer: answer.figures.kl)),
            log_z_error=float(_scatter(np.array(log_zs))) if log_zs else None,
        )


def _scatter(values: Floats) -> Floats:
    """The standard error of the mean down the first axis, among the values that are defined."""
    is_defined = np.isfinite(values)
    count = is_defined.sum(axis=0)
    # From one of their own, so that equal values have no scatter at all.
    gaps = np.where(is_defined, values - np.fmax.reduce(values, axis=0), 0.0)
    squares = np.square(np.where(is_defined, gaps - gaps.sum(axis=0) / count, 0.0)).sum(axis=0)
    return np.asarray(np.sqrt(squares / (count * (count - 1.0))))
