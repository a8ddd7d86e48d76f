"""A saved model's formula, p ∝ prior × exp(λ·f), made ready for any rows.

With `given`, each row is a context, and p is normalised over the outcomes. Without, a row is itself an outcome, and p
is divided by the Z of the fit. Either way the result has a line for each row and a column for each of its outcomes.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from maxent_cli.diagnostics import Findings, Position, ProblemError, counted, invalid
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.language.rounding import difference
from maxent_cli.language.tree import Definition, Node, Source, Span, literal
from maxent_cli.model.evaluation.judging import fault_at, finite_numbers, holds
from maxent_cli.model.evaluation.levels import Levels, distinct, values_at
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.evaluation.points import Level, Points
from maxent_cli.model.margins.cells import Cells, context_keys_among, key_for
from maxent_cli.model.resolution.symbols import ColumnNames, Symbols
from maxent_cli.model.support.space import log_prior_at
from maxent_cli.problem.nodes import Text
from maxent_cli.results.prediction.saved_model import Joint, SavedModel, damaged
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.logs import log_sum_exp

# Scores along a direction that are closer than this, relative to the size of their terms, are level.
_LEVEL = 1e-7
_LARGEST_LOG = math.log(np.finfo(np.float64).max)


class Predictor:
    def __init__(self, saved: SavedModel, file: str) -> None:
        """`file` is where errors in the model's expressions point."""
        self.saved, self.file, self.position = saved, file, Position(file)
        self.outcomes = {name: _column(values, saved.codes.get(name)) for name, values in saved.outcomes.items()}
        try:
            features = {name: Text(text, self.position) for name, text in (saved.features | saved.labels).items()}
            self._symbols = Symbols({}, features, columns=ColumnNames(saved.outcomes, list(saved.context)))
            for name, label in saved.labels.items():
                self._symbols.definitions[name, False] = Definition(name, literal(label, self.name_node(name).span))
            self._where, self._prior = (self._tree(text) if text else None for text in (saved.where, saved.prior))
            self.terms = [self._tree(term.expression) for term in saved.terms]
            self.keys = [
                tuple(key_for(self._tree(key.expression), key.levels) for key in margin.keys)
                for margin in saved.margins
            ]
        except ProblemError as error:
            raise damaged(file, error.diagnostics[0].message) from None
        self._multipliers = np.concatenate(
            [[term.multiplier for term in saved.terms], *(margin.multipliers for margin in saved.margins)]
        )

    def _tree(self, text: str) -> Node:
        return self._symbols.feature(Text(text, self.position))

    def name_node(self, name: str) -> Node:
        return Node("name", Span(Source(name, self.position), 0, len(name)), word=name)

    def log_p(self, rows: Points, findings: Findings) -> Floats:
        """Rows × outcomes, with NaN for a row on which the model is silent."""
        joint = self.saved.joint
        points = rows.crossed(Points.grid({} if joint else self.outcomes))
        scope = PointScope(points, knows_all_labels=False)
        present = self._in_domains(scope) if joint else np.ones(points.size, bool)
        if self._where:
            present &= holds(self._where, scope)
        log_prior = log_prior_at(self._prior, scope, present).reshape(points.shape)
        if not joint:
            _refuse(
                rows,
                log_prior == -np.inf,
                "empty-support",
                "the model's `where` and `prior` leave no outcome for this row",
            )
        features = _SavedFeatures(self, scope, present)
        is_beyond = self._cut(log_prior, features)
        scores = features.scores(self._multipliers)
        if joint:
            log_p = np.where(log_prior > -np.inf, self._filled(joint, log_prior, scores - joint.log_z, scope), -np.inf)
            is_unknown = present & features.are_in_no_cell(joint.complete)
            is_far = ~is_unknown & (is_beyond | ~(log_p < _LARGEST_LOG)).ravel()
            log_p[is_unknown | is_far] = np.nan
            for add, code, these, what in (
                (findings.note, "outside-support", ~present, "outside the model's support, so p is 0"),
                (findings.warn, "unknown-level", is_unknown, "in no cell of a margin, so p has no value"),
                (findings.warn, "extrapolation", is_far, "so far beyond the fitted rows that p is infinite"),
                (
                    findings.warn,
                    "zero-probability",
                    present & (log_p[:, 0] == -np.inf),
                    "ruled out by the model, so p is 0",
                ),
            ):
                if count := int(these.sum()):
                    add(
                        code,
                        f"{counted(count, 'row')} {'is' if count == 1 else 'are'} {what}",
                        rows.cell(int(these.argmax())),
                    )
            return log_p
        log_p = log_prior + scores
        log_p -= log_p.max(axis=1, keepdims=True)  # or a large score would round the sum's logarithm away
        log_p -= log_sum_exp(log_p, keepdims=True)
        _refuse(rows, np.isnan(log_p), "range", "the scores of this row overflow")
        return log_p

    def _in_domains(self, scope: PointScope) -> Mask:
        inside = np.ones(scope.points.size, bool)
        for name, values in self.outcomes.items():
            tree = self.name_node(name)
            if (absent := distinct(values_at(tree, scope))[1] == MISSING).any():
                raise fault_at(int(absent.argmax()), "undefined", tree, scope, int(absent.sum()))
            known, codes = distinct(values)
            inside &= Levels(tree, [known[code] for code in codes.tolist()]).codes(scope).ravel() != MISSING
        return inside

    def _cut(self, log_prior: Floats, features: "_SavedFeatures") -> Mask:
        """Rules out the outcomes that the infinite multipliers do. Returns those that they would make infinite."""
        joint, is_beyond = self.saved.joint, np.zeros(log_prior.shape, bool)
        for at, direction in enumerate(self.saved.directions):
            weights = np.zeros(len(self._multipliers))
            weights[direction.places] = direction.amounts
            scores, sizes = features.scores(weights), features.scores(weights, absolute=True)
            if joint:
                top = np.array(joint.tops[at])
                size = np.abs(top)
            else:
                best = np.where(log_prior > -np.inf, scores, -np.inf).argmax(axis=1, keepdims=True)
                top, size = (np.take_along_axis(values, best, axis=1) for values in (scores, sizes))
            slack = _LEVEL * (sizes + np.maximum(size, direction.size))
            is_beyond |= (log_prior > -np.inf) & (scores > top + slack)
            log_prior[np.abs(scores - top) > slack] = -np.inf
        return is_beyond

    def _filled(self, joint: Joint, log_prior: Floats, exponents: Floats, scope: PointScope) -> Floats:
        """log p under the model's statistics and caps."""
        log_unit = log_prior + joint.log_unit
        if joint.statistics == "fermi-dirac":
            return log_unit - np.logaddexp(0, -exponents)
        if joint.statistics == "bose-einstein":
            return log_unit + exponents - np.log(-np.expm1(exponents))
        log_p = log_prior + exponents
        for text, clip in ((joint.min_ratio, np.maximum), (joint.max_ratio, np.minimum)):
            if text is not None:
                log_p = clip(log_p, log_unit + np.log(numbers(self._tree(text), scope)))
        return log_p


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

    def scores(self, weights: Floats, absolute: bool = False) -> Floats:
        """Σ weightⱼ fⱼ, or Σ |weightⱼ fⱼ|, as rows × outcomes."""
        total = np.zeros(self._scope.points.shape)
        of_terms, *of_margins = np.split(weights, np.cumsum(self._counts[:-1]))
        for at in np.flatnonzero(of_terms).tolist():
            values = finite_numbers(self._predictor.terms[at], self._scope, self._present)
            term = of_terms[at] * difference(values, np.array(self._predictor.saved.terms[at].centre))
            total += np.abs(term) if absolute else term
        for features, own in zip(self._margins, of_margins, strict=True):
            total += (features.magnitudes(own) if absolute else features.scores(own)).reshape(total.shape)
        return total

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
