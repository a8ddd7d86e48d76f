"""A saved model without `given`, and the probability that it gives each row of a table."""

import math
from functools import cached_property

import numpy as np

from maxent_cli.diagnostics import Diagnostic, Findings, Position, counted
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.labels import MISSING
from maxent_cli.language.tree import Node, Source, Span
from maxent_cli.model.evaluation.judging import fault_at, holds
from maxent_cli.model.evaluation.levels import Levels, distinct, values_at
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.evaluation.points import Points
from maxent_cli.model.support.space import log_prior_at
from maxent_cli.records import entity
from maxent_cli.results.prediction.predictor import LEVEL, Predictor
from maxent_cli.results.prediction.saved_model import Joint
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.tables.table import Table


@entity
class RowProbabilities:
    title: str | None
    table: Table
    # The table's columns that the model read.
    context_columns: tuple[str, ...]
    # NaN for a row on which the model is silent.
    log_p: Floats
    diagnostics: tuple[Diagnostic, ...]

    @cached_property
    def p(self) -> Floats:
        return np.exp(self.log_p)

    @property
    def log_loss(self) -> float | None:
        loss = 0.0 - float(self.log_p.mean()) if len(self.log_p) else math.nan
        return loss if math.isfinite(loss) else None


class JointScores:
    """p = prior × exp(score) / Z at some rows, with the fitted Z."""

    def __init__(self, predictor: Predictor, joint: Joint, rows: Points, findings: Findings) -> None:
        self._predictor, self._joint, self._findings = predictor, joint, findings
        self._scope = PointScope(predictor.names, rows, knows_all_labels=False)

    def log_p(self) -> Floats:
        predictor, scope = self._predictor, self._scope
        present = self._in_domains()
        if predictor.where:
            present &= holds(predictor.where, scope)
        if not present.all():
            self._findings.note("outside-support", *self._about(~present, "outside the model's support, so p is 0"))
        log_prior = log_prior_at(predictor.prior, scope, present)
        margins = predictor.margins(scope)
        possible, unbounded = log_prior > -np.inf, np.zeros(len(present), bool)
        for direction, top in zip(predictor.saved.directions, self._joint.tops, strict=True):
            scores, sizes = predictor.along(direction, scope, present, margins)
            slack = LEVEL * (sizes + max(direction.size, abs(top)))
            unbounded |= possible & (scores > top + slack)
            possible &= np.abs(scores - top) <= slack
        exponents = predictor.scores(predictor.multipliers, scope, present, margins) - self._joint.log_z
        log_p = np.where(possible, self._filled(log_prior, exponents), -np.inf)
        unbounded |= ~(log_p < math.log(np.finfo(np.float64).max))
        unknown = np.zeros(len(present), bool)
        for at in self._joint.complete:
            unknown |= present & (margins[at].scores(np.ones(len(predictor.saved.margins[at].multipliers))) == 0)
        if unknown.any():
            self._findings.warn("unknown-level", *self._about(unknown, "in no cell of a margin, so p has no value"))
        if (far := unbounded & ~unknown).any():
            self._findings.warn("extrapolation", *self._about(far, "so far beyond the fitted rows that p is infinite"))
        return np.where(unbounded | unknown, np.nan, log_p)

    def _in_domains(self) -> Mask:
        inside = np.ones(self._scope.points.size, bool)
        for name, values in self._predictor.outcomes.items():
            tree = Node("name", Span(Source(name, self._predictor.position), 0, len(name)), word=name)
            if (absent := distinct(values_at(tree, self._scope))[1] == MISSING).any():
                raise fault_at(int(absent.argmax()), "undefined", tree, self._scope, int(absent.sum()))
            known, codes = distinct(values)
            inside &= Levels(tree, [known[code] for code in codes.tolist()]).codes(self._scope) != MISSING
        return inside

    def _filled(self, log_prior: Floats, exponents: Floats) -> Floats:
        """log p under the model's statistics and caps."""
        joint = self._joint
        log_unit = log_prior + joint.log_unit
        if joint.statistics == "fermi-dirac":
            return log_unit - np.logaddexp(0, -exponents)
        if joint.statistics == "bose-einstein":
            return log_unit + exponents - np.log(-np.expm1(exponents))
        log_p = log_prior + exponents
        for text, clip in ((joint.min_ratio, np.maximum), (joint.max_ratio, np.minimum)):
            if text is not None:
                log_p = clip(log_p, log_unit + np.log(numbers(self._predictor.tree(text), self._scope)))
        return log_p

    def _about(self, rows: Mask, what: str) -> tuple[str, Position | None]:
        count = int(np.count_nonzero(rows))
        return f"{counted(count, 'row')} {'is' if count == 1 else 'are'} {what}", self._scope.points.cell(
            int(rows.argmax())
        )
