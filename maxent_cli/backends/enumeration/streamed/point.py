"""The log-partition as a sum over a stream's blocks: one pass gives its value, its gradient and its Hessian.

A pass is made at a guess for the normaliser α, so that each row's p depends on that row alone. Let m = Σp, and let c be
each row's curvature dp/dα, which is p unless the row is on a cap. The pass's sums are then put right for α:

- Without caps exactly, by dividing them by m.
- With caps by one Newton step, δ = (1 − m) / Σc. That leaves an error of the order of δ², and if δ is not small the
  pass is made again.
"""

import operator
from functools import cached_property
from typing import Final, NamedTuple, cast

import numpy as np

from maxent_cli.backends.enumeration.covariance import ListedCovariance
from maxent_cli.backends.enumeration.oracle import OutcomePoint
from maxent_cli.backends.enumeration.streamed.formula import FormulaReduction, RowFormula
from maxent_cli.backends.enumeration.streamed.verifier import RowAudit, RowTotals
from maxent_cli.model.stream.blocks import RowBlock, Weighed
from maxent_cli.model.stream.stream import Stream
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.features.base import HESSIAN_CHUNK_CELLS
from maxent_cli.solver.links import capped_terms
from maxent_cli.solver.newton.hessian import GramHessian, Hessian, RootHessian
from maxent_cli.solver.newton.oracle import Point, SearchLine
from maxent_cli.solver.region import TOTAL_ROUNDING
from maxent_cli.solver.roots import scalar_root
from maxent_cli.solver.targets import Targets

# A δ this small leaves the value right to its last digit. After a step, δ may also be the second share of the step's
# length in log p: the error is then far below what the next step gains.
_NEGLIGIBLE_SHIFT: Final = 1e-5
_SHIFT_A_STEP: Final = 0.03
# The search for α takes two or three passes, unless a face leaves the limits no room for the total.
_MOST_PASSES_FOR_ALPHA: Final = 30


class _Sums(NamedTuple):
    """Sums over the rows at one λ and α. Each vector has k entries."""

    # The terms of A + α + 1; p; p f; p f²; p |f − target|.
    value: float
    mass: float
    moments: Floats
    squares: Floats
    deviations: Floats
    # c; c f; c f fᵀ.
    curvature: float
    slopes: Floats
    gram: Floats
    # f times the p of a ratio of 1.
    prior_moments: Floats
    # With caps, the highest Σ p × (score + α) within them, whatever p sums to.
    gain: float
    # Not sums but maxima: of the score; and of plus and minus the score of the step that led here.
    peaks: Floats


@entity
class _SumsAt(FormulaReduction[_Sums]):
    """The pass that finds the log-partition's sums at one λ, which `step` led to."""

    step: Floats
    # What the deviations are taken about.
    about: Floats

    def of(self, block: RowBlock, counted: Weighed) -> _Sums:
        formula, features = self.rows.formula, self.rows.features(counted.scope)
        scores, sides = features.scores(formula.multipliers), formula.sides(features)
        exponents = formula.unclipped(counted.scope, counted.logs, scores, 0.0)
        if formula.limits:
            lower, upper = self.rows.limits(counted, sides)
            terms, p, curvature = capped_terms(exponents, lower, upper)
            is_free = lower < upper
            gain = float(np.where(scores > -formula.alpha, upper, lower) @ (scores + formula.alpha))
        else:
            is_free, gain = (counted.logs > -np.inf) & (sides >= 0), 0.0
            terms = p = curvature = np.where(is_free, np.exp(exponents), 0.0)
        moments, gram, change = features.moments(p), features.gram(curvature), features.scores(self.step)
        return _Sums(
            terms.sum(),
            p.sum(),
            moments,
            features.squares(p) if formula.limits else np.diag(gram),
            features.deviations(p, self.about),
            curvature.sum(),
            features.moments(curvature) if formula.limits else moments,
            gram,
            features.moments(np.exp(counted.logs + formula.log_unit)),
            gain,
            np.array([own.max(where=is_free, initial=-np.inf) for own in (scores, change, -change)]),
        )

    def combine(self, first: _Sums, second: _Sums) -> _Sums:
        return _Sums._make(map(operator.add, first, second))._replace(peaks=np.maximum(first.peaks, second.peaks))


@entity
class _RootAt(FormulaReduction[Floats]):
    """The pass that finds an R whose RᵀR is Σ p (f − centre)(f − centre)ᵀ, by a QR factorisation of each block."""

    centre: Floats

    def of(self, block: RowBlock, counted: Weighed) -> Floats:
        features, p = self.rows.features(counted.scope), self.rows.weights_of(counted).p
        root = np.empty((0, features.count))
        for rows in np.array_split(np.arange(len(p)), 1 + len(p) * features.count // HESSIAN_CHUNK_CELLS):
            root = self.combine(root, (features.rows(rows) - self.centre) * np.sqrt(p[rows, None]))
        return root

    def combine(self, first: Floats, second: Floats) -> Floats:
        return np.asarray(np.linalg.qr(np.vstack([first, second]), mode="r"))


class StreamPoint(Point):
    """The log-partition at one λ. `guide` is the working sample's, which shows how far a step may go.

    `rows` has the faces, `alpha` is a guess, `step` led here, and `shift` is the largest δ that will do.
    """

    def __init__(
        self,
        stream: Stream,
        rows: RowFormula,
        guide: OutcomePoint,
        alpha: float,
        step: Floats | None = None,
        shift: float = _NEGLIGIBLE_SHIFT,
    ) -> None:
        self.stream, self.guide, self.multipliers = stream, guide, guide.multipliers
        about = guide.problem.targets.effective(self.multipliers, np.zeros(len(self.multipliers)))
        passes: list[tuple[float, _Sums]] = []

        def excess(alpha: float) -> tuple[float, float]:
            trial = rows.with_formula(multipliers=self.multipliers, alpha=alpha)
            [sums] = stream.now(_SumsAt(trial, 0 * about if step is None else step, about))
            passes.append((alpha, sums))
            is_near = abs(sums.mass - 1) <= max(shift * sums.curvature, TOTAL_ROUNDING)
            is_done = is_near or not rows.formula.limits or len(passes) == _MOST_PASSES_FOR_ALPHA
            return 0.0 if is_done else sums.mass - 1, sums.curvature

        scalar_root(excess, alpha)
        alpha, self.sums = passes[-1]
        mass = self.sums.mass
        if rows.formula.limits:
            self._scale, correction = 1.0, (1 - mass) / (self.sums.curvature or np.inf)
            self.value = self.sums.value - alpha - 1 - (1 - mass) * correction / 2
            self._means = self.sums.moments + correction * self.sums.slopes
            self._highest = self.sums.gain - alpha
        else:
            self._scale, correction = 1 / mass, -np.log(mass)
            self.value = -(alpha + correction) if mass else np.inf
            self._means, self._highest = self.sums.moments / mass, self.sums.peaks[0]
        self.rows = rows.with_formula(multipliers=self.multipliers, alpha=float(alpha + correction))

    @property
    def means(self) -> Floats:
        return self._means

    @property
    def squares(self) -> Floats:
        """Σ p f² for each column."""
        return self.sums.squares * self._scale

    @cached_property
    def drift(self) -> Floats:
        """−dα/dλ, which is the columns' mean under the curvature."""
        return self.sums.slopes / (self.sums.curvature or 1)

    @cached_property
    def covariance(self) -> Floats:
        return (self.sums.gram - np.outer(self.sums.slopes, self.drift)) * self._scale

    @cached_property
    def totals(self) -> RowTotals:
        """The verifier's sums, from a pass of their own."""
        about = self.guide.problem.targets.effective(self.multipliers, self.means)
        return cast(RowTotals, self.stream.now(RowAudit(self.rows, about))[0])

    def hessian(self, targets: Targets) -> Hessian:
        """From the pass's Gram matrix; or from a pass for its root, if the sample shows that it loses a direction.

        Under caps the sample cannot show that, since other rows of it are on their limits than of the table.
        """
        squares, guide = np.diag(self.sums.gram) * self._scale, self.guide
        gram = GramHessian(self.covariance, squares, targets, 1.0)
        on_sample = ListedCovariance(guide.problem, guide.state.curvature, targets, guide)
        if self.rows.formula.limits or not on_sample.is_unresolved_in(gram):
            return gram
        return RootHessian(cast(Floats, self.stream.now(_RootAt(self.rows, self.drift))[0]), squares, targets, 1.0)

    def deviations(self, centres: Floats) -> Floats:
        """E|f − t| about the ends t that λ presses on. An interval that it does not press on needs only their size."""
        return self.sums.deviations * self._scale

    def highest_score(self) -> float:
        """The highest mean score that any distribution has. With caps it is an upper bound, by weak duality."""
        return float(self._highest)

    def along(self, step: Floats) -> "_PassLine":
        return _PassLine(self, step)


class _PassLine(SearchLine[StreamPoint]):
    """Every trial is a pass, which also brings all that the next step needs."""

    def __init__(self, start: StreamPoint, step: Floats) -> None:
        self._start, self._step, self._guide = start, step, start.guide.along(step)
        self.decrement = float(np.sqrt(max(float(step @ start.covariance @ step), 0)))
        self._largest_change = self._guide.largest_change(0)

    def largest_change(self, least_weight: float) -> float:
        return self._largest_change

    def longest(self) -> float:
        return self._guide.longest()

    def at(self, length: float) -> StreamPoint:
        start, shift = self._start, _NEGLIGIBLE_SHIFT + _SHIFT_A_STEP * min(length * self.decrement, 1)
        guide, mean = self._guide.at(length), float(start.drift @ self._step)
        # Under caps the guess must be close. Without them it need only keep the sums in range, however long the step.
        fall = length * mean if start.rows.formula.limits else float((start.guide.alpha - guide.alpha)[0])
        point = StreamPoint(start.stream, start.rows, guide, start.rows.formula.alpha - fall, self._step, shift)
        self._largest_change = float(max(point.sums.peaks[1] - mean, point.sums.peaks[2] + mean, 0))
        return point

    def slope(self, point: StreamPoint) -> float:
        return float(point.means @ self._step)

    def slope_size(self, point: StreamPoint) -> float:
        return float((point.deviations(point.means) + np.abs(point.means)) @ np.abs(self._step))
