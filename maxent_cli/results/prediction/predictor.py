"""A saved model, made ready to score new rows."""

from collections.abc import Sequence

import numpy as np

from maxent_cli.diagnostics import Findings, Position, invalid
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.rounding import difference
from maxent_cli.language.tree import Node, Source, Span
from maxent_cli.model.evaluation.judging import finite_numbers, holds
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.evaluation.points import Points
from maxent_cli.model.expansion.bindings import literal
from maxent_cli.model.margins.cells import Cells, context_keys_among, key_for
from maxent_cli.model.support.space import log_prior_at
from maxent_cli.problem.nodes import Text
from maxent_cli.results.prediction.saved_model import Direction, Level, SavedModel
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.features.base import Features
from maxent_cli.solver.logs import log_sum_exp

# Scores along a direction that are closer than this, relative to the size of their terms, are level.
LEVEL = 1e-7


class Predictor:
    def __init__(self, saved: SavedModel, file: str | None) -> None:
        """`file` is where errors in the model's expressions point."""
        self.saved, self.position = saved, Position(file)
        findings = Findings()
        self.names = Names({}, {name: Text(text, self.position) for name, text in saved.features.items()}, findings)
        findings.raise_errors()
        for name, label in saved.labels.items():
            self.names.params[name] = literal(label, Span(Source(name, self.position), 0, len(name)))
        self.outcomes = {name: _column(values) for name, values in saved.outcomes.items()}
        self.where, self.prior = (None if text is None else self.tree(text) for text in (saved.where, saved.prior))
        self._terms = [self.tree(term.expression) for term in saved.terms]
        self._keys = [
            tuple(key_for(self.tree(key.expression), key.levels) for key in margin.keys) for margin in saved.margins
        ]
        parts = [[term.multiplier for term in saved.terms], *(margin.multipliers for margin in saved.margins)]
        self.multipliers = np.concatenate(parts)
        self._part_ends = np.cumsum([*map(len, parts)])[:-1]

    def tree(self, text: str) -> Node:
        return parse_expression(Source(text, self.position))

    def log_p(self, contexts: Points) -> Floats:
        """One row a context, and one column an outcome."""
        points = contexts.crossed(Points.grid(self.outcomes))
        scope = PointScope(self.names, points, knows_all_labels=False)
        present = holds(self.where, scope) if self.where else None
        log_prior = log_prior_at(self.prior, scope, present).reshape(points.shape)
        if (stranded := (log_prior == -np.inf).all(axis=1)).any():
            message = "the model's `where` and `prior` leave no outcome for this row"
            raise invalid("empty-support", message, contexts.cell(int(stranded.argmax())))
        margins = self.margins(scope)
        rows = np.arange(contexts.size)[:, None]
        for direction in self.saved.directions:
            scores, sizes = self.along(direction, scope, present, margins)
            best = np.where(log_prior > -np.inf, scores, -np.inf).argmax(axis=1)[:, None]
            margin = LEVEL * (sizes + np.maximum(sizes[rows, best], direction.size))
            log_prior[scores - scores[rows, best] < -margin] = -np.inf
        log_p = log_prior + self.scores(self.multipliers, scope, present, margins)
        log_p -= log_p.max(axis=1, keepdims=True)  # or a large score would round the sum's logarithm away
        log_p -= log_sum_exp(log_p, keepdims=True)
        if (overflowed := np.isnan(log_p).any(axis=1)).any():
            raise invalid("range", "the scores of this row overflow", contexts.cell(int(overflowed.argmax())))
        return np.asarray(log_p)

    def along(
        self, direction: Direction, scope: PointScope, present: Mask | None, margins: list[Features]
    ) -> tuple[Floats, Floats]:
        """The scores, and the sizes of their terms."""
        weights = np.zeros(len(self.multipliers))
        weights[direction.places] = direction.amounts
        return self.scores(weights, scope, present, margins), self.scores(
            weights, scope, present, margins, absolute=True
        )

    def margins(self, scope: PointScope) -> list[Features]:
        return [
            Cells(
                keys,
                tuple(np.array(key.codes, np.intp) for key in margin.keys),
                () if self.saved.joint else context_keys_among(keys, set(self.outcomes), scope),
            ).features(scope)
            for keys, margin in zip(self._keys, self.saved.margins, strict=True)
        ]

    def scores(
        self, weights: Floats, scope: PointScope, present: Mask | None, margins: list[Features], absolute: bool = False
    ) -> Floats:
        total = np.zeros(scope.points.shape)
        of_terms, *of_margins = np.split(weights, self._part_ends)
        for at in np.flatnonzero(of_terms).tolist():
            values = difference(finite_numbers(self._terms[at], scope, present), np.array(self.saved.terms[at].centre))
            total += np.abs(of_terms[at] * values) if absolute else of_terms[at] * values
        for features, own in zip(margins, of_margins, strict=True):
            total += (features.magnitudes(own) if absolute else features.scores(own)).reshape(total.shape)
        return total


def _column(values: Sequence[Level]) -> Column:
    return Labels(np.arange(len(values)), tuple(map(str, values))) if isinstance(values[0], str) else np.array(values)
