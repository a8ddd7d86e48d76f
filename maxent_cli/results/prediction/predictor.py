"""A saved model's formula, p ∝ prior × exp(λ·f), made ready for any rows.

With `given`, each row is a context, and p is normalised over the outcomes. Without, a row is itself an outcome, and p
is divided by the Z of the fit. Either way the result has a line for each row and a column for each of its outcomes.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from maxent_cli.backends.formula import APART_SCORES, Cut, Formula
from maxent_cli.diagnostics import Findings, Position, ProblemError, counted, invalid
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.language.rounding import difference
from maxent_cli.language.tree import Definition, Node, literal
from maxent_cli.model.evaluation.judging import fault_at, finite_numbers, holds
from maxent_cli.model.evaluation.levels import Levels, distinct, values_at
from maxent_cli.model.evaluation.points import Level, Points, PointScope
from maxent_cli.model.margins.cells import Cells, context_keys_among, key_for
from maxent_cli.model.model import RatioLimits
from maxent_cli.model.resolution.symbols import ColumnNames, Symbols
from maxent_cli.model.support.space import log_prior_at
from maxent_cli.problem.nodes import Text
from maxent_cli.results.prediction.saved_model import SavedModel, damaged
from maxent_cli.solver.arrays import Floats, Mask, log_sum_exp

_LARGEST_LOG = math.log(np.finfo(np.float64).max)


class Predictor:
    """A saved model with its expressions parsed."""

    def __init__(self, saved: SavedModel, file: str) -> None:
        """`file` is where errors in the model's expressions point."""
        self.saved, self.file, self.position = saved, file, Position(file)
        self.outcomes = {name: _column(values, saved.codes.get(name)) for name, values in saved.outcomes.items()}
        features = {name: Text(text, self.position) for name, text in (saved.features | saved.labels).items()}
        try:
            self._symbols = Symbols({}, features, columns=ColumnNames(saved.outcomes, list(saved.context)))
            for name, label in saved.labels.items():
                self._symbols.definitions[name, False] = Definition(name, literal(label, self.name_node(name).span))
            self._where, self._prior = self._optional(saved.where), self._optional(saved.prior)
            self.terms = [self._tree(term.expression) for term in saved.terms]
            self.keys = [
                tuple(key_for(self._tree(key.expression), key.levels) for key in margin.keys)
                for margin in saved.margins
            ]
            self._formula = self._formula_of(saved)
        except ProblemError as error:
            raise damaged(file, error.diagnostics[0].message) from None

    def _formula_of(self, saved: SavedModel) -> Formula:
        """The model as the back ends' `Formula`. With `given`, α and the cuts' levels go by context, and are 0."""
        parts = [term.multiplier for term in saved.terms], *(margin.multipliers for margin in saved.margins)
        multipliers, joint, cuts = np.concatenate(parts), saved.joint, []
        for at, direction in enumerate(saved.directions):
            weights, level = np.zeros(len(multipliers)), joint.tops[at] if joint else 0.0
            weights[direction.places] = direction.amounts
            cuts.append(Cut(weights, level, APART_SCORES * max(direction.size, abs(level))))
        if joint is None:
            return Formula(multipliers, 0.0, tuple(cuts))
        limits = RatioLimits(self._optional(joint.min_ratio), self._optional(joint.max_ratio), self.position)
        return Formula(multipliers, -joint.log_z, tuple(cuts), None, joint.statistics, limits, joint.log_unit)

    def _tree(self, text: str) -> Node:
        return self._symbols.feature(Text(text, self.position))

    def _optional(self, text: str | None) -> Node | None:
        return self._tree(text) if text else None

    def name_node(self, name: str) -> Node:
        return Text(name, self.position).as_name

    def log_p(self, rows: Points, findings: Findings) -> Floats:
        """Rows × outcomes, with NaN for a row on which the model is silent."""
        joint = self.saved.joint
        points = rows.crossed(Points.grid({} if joint else self.outcomes))
        scope = PointScope(points, knows_all_labels=False)
        present = self._in_domains(scope) if joint else np.ones(points.size, bool)
        if self._where:
            present &= holds(self._where, scope)
        log_prior = log_prior_at(self._prior, scope, present).reshape(points.shape)
        features = _SavedFeatures(self, scope, present)
        if joint is None:
            return self._within_contexts(rows, log_prior, features)
        log_p = self._formula.log_p(scope, log_prior, features)
        is_unknown = present & features.are_in_no_cell(joint.complete)
        is_far = ~is_unknown & ~(log_p[:, 0] < _LARGEST_LOG)
        log_p[is_unknown | is_far] = np.nan
        for add, code, these, what in (
            (findings.note, "outside-support", ~present, "outside the model's support, so p is 0"),
            (findings.warn, "unknown-level", is_unknown, "in no cell of a margin, so p has no value"),
            (findings.warn, "extrapolation", is_far, "so far beyond the fitted rows that p is infinite"),
            (findings.warn, "zero-probability", present & (log_p[:, 0] == -np.inf), "ruled out, so p is 0"),
        ):
            if count := int(these.sum()):
                message = f"{counted(count, 'row')} {'is' if count == 1 else 'are'} {what}"
                add(code, message, rows.cell(int(these.argmax())))
        return log_p

    def _within_contexts(self, rows: Points, log_prior: Floats, features: "_SavedFeatures") -> Floats:
        """log p(y | x). Each cut keeps the outcomes that score highest along it in their own context."""
        _refuse(
            rows, log_prior == -np.inf, "empty-support", "the model's `where` and `prior` leave no outcome for this row"
        )
        for cut in self._formula.cuts:
            scores, sizes = features.scores(cut.direction), features.magnitudes(cut.direction)
            best = np.where(log_prior > -np.inf, scores, -np.inf).argmax(axis=1, keepdims=True)
            level, size = (np.take_along_axis(values, best, axis=1) for values in (scores, sizes))
            own = Cut(cut.direction, level, np.maximum(cut.slack, APART_SCORES * size))
            log_prior[own.sides(scores, sizes) < 0] = -np.inf
        log_p = log_prior + features.scores(self._formula.multipliers)
        log_p -= log_p.max(axis=1, keepdims=True)  # or a large score would round the sum's logarithm away
        log_p -= log_sum_exp(log_p, keepdims=True)
        _refuse(rows, np.isnan(log_p), "range", "the scores of this row overflow")
        return log_p

    def _in_domains(self, scope: PointScope) -> Mask:
        """Which rows have a value of each variable that is in its domain. A missing one is an error."""
        inside = np.ones(scope.points.size, bool)
        for name, values in self.outcomes.items():
            tree = self.name_node(name)
            if (absent := distinct(values_at(tree, scope))[1] == MISSING).any():
                raise fault_at(int(absent.argmax()), "undefined", tree, scope, int(absent.sum()))
            known, codes = distinct(values)
            inside &= Levels(tree, [known[code] for code in codes.tolist()]).codes(scope).ravel() != MISSING
        return inside


class _SavedFeatures:
    """A saved model's features at some points: its terms, then each margin's cells."""

    def __init__(self, predictor: Predictor, scope: PointScope, present: Mask) -> None:
        saved = predictor.saved
        self._predictor, self._scope, self._present = predictor, scope, present
        self._margins = []
        for keys, margin in zip(predictor.keys, saved.margins, strict=True):
            of_context = () if saved.joint else context_keys_among(keys, set(saved.outcomes), scope)
            cells = Cells(keys, tuple(np.array(key.codes, np.intp) for key in margin.keys), of_context)
            self._margins.append(cells.features(scope))
        self._counts = [len(saved.terms), *(len(margin.multipliers) for margin in saved.margins)]

    def scores(self, multipliers: Floats, absolute: bool = False) -> Floats:
        """Σ λⱼ fⱼ, or Σ |λⱼ fⱼ|, as rows × outcomes."""
        total = np.zeros(self._scope.points.shape)
        of_terms, *of_margins = np.split(multipliers, np.cumsum(self._counts[:-1]))
        for at in np.flatnonzero(of_terms).tolist():
            values = finite_numbers(self._predictor.terms[at], self._scope, self._present)
            term = of_terms[at] * difference(values, np.array(self._predictor.saved.terms[at].centre))
            total += np.abs(term) if absolute else term
        for features, own in zip(self._margins, of_margins, strict=True):
            total += (features.magnitudes(own) if absolute else features.scores(own)).reshape(total.shape)
        return total

    def magnitudes(self, multipliers: Floats) -> Floats:
        return self.scores(multipliers, absolute=True)

    def are_in_no_cell(self, margins: Sequence[int]) -> Mask:
        """Which points lack a cell in any of these margins."""
        return np.asarray(
            np.any([self._margins[at].scores(np.ones(self._counts[at + 1])) == 0 for at in margins], axis=0)
        )


def _refuse(rows: Points, is_faulty: Mask, code: str, message: str) -> None:
    """Raises at the first row all of whose outcomes are faulty."""
    if (faulty := is_faulty.all(axis=1)).any():
        raise invalid(code, message, rows.cell(int(faulty.argmax())))


def _column(values: Sequence[Level], codes: Mapping[str, float] | None) -> Column:
    if not isinstance(values[0], str):
        return np.array(values)
    labels = tuple(map(str, values))
    return Labels(
        np.arange(len(labels)), labels, np.array([codes.get(label, np.nan) for label in labels]) if codes else None
    )
