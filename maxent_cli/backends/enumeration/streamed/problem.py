"""A model on a stream, as a `Problem` for the driver.

The working sample suggests everything: where Newton's method starts, and the directions of faces and conflicts. Passes
over the table then make each suggestion exact, or show it to be wrong.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, reduce
from typing import Any, Final, NamedTuple, Self

import numpy as np

from maxent_cli.backends.answer import Bounds
from maxent_cli.backends.driver.certificates import Certificate, refutes
from maxent_cli.backends.driver.faces import at_their_ends, beyond_reach
from maxent_cli.backends.driver.linear import LinearProgram
from maxent_cli.backends.driver.problem import Atoms, Audit, Peak, Problem, Reach, Undecidable
from maxent_cli.backends.driver.ranges import span_of
from maxent_cli.backends.driver.solving import Undecided, Verified, solve
from maxent_cli.backends.enumeration.linear import OutcomeProgram
from maxent_cli.backends.enumeration.oracle import OutcomeAtoms
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.enumeration.streamed.formula import FormulaReduction, RowFormula
from maxent_cli.backends.enumeration.streamed.point import StreamPoint
from maxent_cli.backends.enumeration.streamed.sample import Probe, WorkingSample
from maxent_cli.backends.enumeration.verifier import SUM_TOLERANCE
from maxent_cli.backends.formula import Cut
from maxent_cli.language.tree import Node, constant, guarded, minus, times
from maxent_cli.language.uses import uses
from maxent_cli.model.evaluation.points import constant_of
from maxent_cli.model.stream.blocks import RowBlock, Weighed
from maxent_cli.records import entity
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.links import Free
from maxent_cli.solver.newton.loop import Run
from maxent_cli.solver.newton.oracle import dual_value
from maxent_cli.solver.region import TOTAL_ROUNDING
from maxent_cli.solver.targets import Targets

# Passes in search of a boundary, a conflict or one range. Most take two to five.
_MOST_ROUNDS: Final = 40
# The sample's answer is only a start, and differs from the table's in the third digit.
_SAMPLE_TOLERANCE: Final = 1e-8
# How many times its usual excess the sample's dual may have at the table's own answer.
_SAMPLING_ERRORS: Final = 4.0
# If its weights sum to more than this on the table, the sample lacks rows that carry much of the weight.
_MOST_START_MASS: Final = 2.0
# A sample that passes the score that the targets demand by this share of its terms shows that the table does too.
_CLEARLY_ABOVE: Final = 1e-9
# What a pass costs before it has read a row, in the driver's units of work.
_WORK_A_PASS: Final = 1e7


@entity
class _Gain(FormulaReduction[Floats]):
    """Four sums of the p that is on its cap above a level of the score, and on its floor below.

    They are Σ p (score − level), Σ p Σⱼ|dⱼfⱼ|, Σ p |score − level| and Σ p.
    """

    direction: Floats
    level: float

    def of(self, block: RowBlock, counted: Weighed) -> Floats:
        witness = self.rows.witness(counted.scope)
        lower, upper = self.rows.limits(counted, self.rows.formula.sides(witness))
        above = witness.scores(self.direction) - self.level
        terms = np.array([above, witness.magnitudes(self.direction), np.abs(above), np.ones(len(above))])
        return np.asarray(terms @ np.where(above > 0, upper, lower))


class _LevelBound(NamedTuple):
    """Under caps, level + Σ p (score − level) bounds the highest mean score. It is convex in the level."""

    level: float
    score: float
    slope: float
    # As for a `Peak`, and how far the rounding of the sums may have moved the score.
    size: float
    rounding: float

    def at(self, level: float) -> float:
        """The tangent there, which no bound is below."""
        return self.score + self.slope * (level - self.level)


@entity
class StreamProblem(Problem[StreamPoint]):
    """The rows of a stream × k columns, on some faces. All the problems made from one share its growing sample."""

    sample: WorkingSample
    targets: Targets
    cuts: tuple[Cut, ...] = ()

    has_free_hessian = True

    @cached_property
    def _on_sample(self) -> Callable[[ListedProblem], ListedProblem]:
        return lru_cache(1)(lambda whole: reduce(ListedProblem.on_cut, self.cuts, whole).with_targets(self.targets))

    @property
    def listed(self) -> ListedProblem:
        """The same problem on the sample as it now is. It is the same object until that grows."""
        return self._on_sample(self.sample.listed)

    @cached_property
    def _verdict(self) -> Callable[[ListedProblem], Verified[Any] | Certificate | Undecided[Any]]:
        return lru_cache(1)(lambda listed: solve(listed, _SAMPLE_TOLERANCE))

    @property
    def rows(self) -> RowFormula:
        return self.sample.rows.with_formula(cuts=self.cuts)

    @property
    def is_capped(self) -> bool:
        return self.sample.rows.formula.limits is not None

    def with_targets(self, targets: Targets) -> Self:
        return replace(self, targets=targets)

    def _unit(self, column: int) -> Floats:
        """The direction whose score is one column."""
        return np.eye(1, len(self.targets.low), column).ravel()

    def _fetch(self, *directions: Floats) -> bool:
        """Makes the sample exact both ways along these directions, and says whether it grew."""
        return self.sample.fetch(self.listed, (Probe(sign * each) for each in directions for sign in (1, -1)))

    # Newton's method

    @property
    def pass_cost(self) -> int:  # type: ignore[override]
        return self.sample.stream.size * len(self.targets.low)

    @property
    def is_smooth(self) -> bool:  # type: ignore[override]
        return not self.is_capped

    def at(self, multipliers: Floats) -> StreamPoint:
        guide = self.listed.at(multipliers)
        # The sample has no α if all its rows are at their limits.
        return StreamPoint(self.sample.stream, self.rows, guide, float(np.nan_to_num(guide.alpha[0])))

    def first_point(self, start: Floats | None) -> StreamPoint:
        """The point at the sample's answer, if it has one inside the faces; or at `start`, if that is as good."""
        for _ in range(_MOST_ROUNDS):
            found = self._verdict(self.listed)
            if not isinstance(found, Verified) or found.directions:
                break
            point = self.at(start if start is not None and self._is_as_good(start, found) else found.multipliers)
            if point.sums.mass < _MOST_START_MASS or not self._fetch(point.multipliers):
                return point
        return self.at(np.zeros(len(self.targets.low)))

    def _is_as_good(self, start: Floats, found: Verified[Any]) -> bool:
        """Whether the sample's dual at `start` is within sampling error of its least, which is about k / 2n."""
        if not np.array_equal(start, self.targets.admissible(start)):
            return False
        excess = dual_value(self.listed.at(start), self.targets) - dual_value(found.point, self.targets)
        return excess < _SAMPLING_ERRORS * len(start) / self.listed.features.size

    def suggestions(self) -> Iterator[Floats]:
        """The direction of the sample's first face, or of its conflict. Trying one may bring more."""
        for _ in range(_MOST_ROUNDS):
            self._fetch_ends()
            self._fetch_conditions()
            listed, found = self.listed, self._verdict(self.listed)
            if not isinstance(found, Undecided):
                yield from found.directions[:1]
            if self.listed is listed:
                return

    def atoms(self, run: Run[StreamPoint]) -> Atoms | None:
        """The sample's rows as atoms, if there are caps.

        Under caps a face is reached at a finite λ. The sample, at the table's α, shows the rows that are held.
        """
        if not self.is_capped:
            return None
        link = self.listed.link
        unnormalised = Free(link.region, link.log_prior, link.tilt + run.point.rows.formula.alpha)
        return OutcomeAtoms(replace(self.listed, link=unnormalised).at(run.point.multipliers))

    def guesses(self, run: Run[StreamPoint], among: Mask) -> Iterator[Floats]:
        """If the table drifts where the sample does not, the sample lacks the rows that are leaving."""
        if atoms := self.atoms(run):
            yield from self._held_columns(atoms.interior(0.0), run.point.means, among)
        if self._fetch(run.last_step):
            yield from self.suggestions()

    def _held_columns(self, interior: Mask, means: Floats, among: Mask) -> Iterator[Floats]:
        """Under caps the sample's ranges are not the table's. So these directions try each column that may be at the
        end of its range: it is at an end of its target, and is the same in all the rows that are off their limits.
        """
        features, weights, near = self.listed.features, interior / max(interior.sum(), 1), _CLEARLY_ABOVE * self.sizes
        is_level = among & (features.deviations(weights, features.moments(weights)) <= near)
        for sign, ends in ((1, self.targets.low), (-1, self.targets.high)):
            for column in np.flatnonzero(is_level & (np.abs(means - ends) <= near)).tolist():
                yield sign * self._unit(column)

    def audit(self, directions: Sequence[Floats], point: StreamPoint) -> Audit | None:
        """A row above a face would have an infinite p, so a sum of 1 confirms the faces too."""
        is_on_them = np.array_equal(directions, [cut.direction for cut in point.rows.formula.cuts])
        if not (is_on_them and abs((totals := point.totals).mass - 1) <= SUM_TOLERANCE):
            return None
        return Audit(totals.moments / totals.mass, totals.deviations / totals.mass)

    def chances(self, point: StreamPoint) -> Floats:
        """Each condition's probability, as the sample has it."""
        return point.guide.problem.chances(point.guide)

    def dependent(self, run: Run[StreamPoint], among: Mask) -> Mask:
        return run.point.hessian(self.targets).dependent(among)

    # The feasible set

    @property
    def sizes(self) -> Floats:
        return self.listed.sizes

    @property
    def work(self) -> float:
        return _WORK_A_PASS + self.pass_cost

    @property
    def reach(self) -> Reach:
        """The sample's reach, once that is exact for every column whose target is not well inside its range."""
        self._fetch_ends()
        return self.listed.reach

    def _fetch_ends(self) -> None:
        """Adds to the sample the extreme rows of each column whose target is not well inside its range there."""
        listed = self.listed
        is_constant = (listed.reach.least == listed.reach.greatest) & self.targets.hard & self.targets.is_bounded
        doubtful = np.flatnonzero(is_constant | (beyond_reach(listed) != 0) | (at_their_ends(listed) != 0))
        self._fetch(*(self._unit(column) for column in doubtful.tolist()))

    def highest(self, direction: Floats) -> Peak[Self]:
        """The sample's peak, once that is exact. It is given as infinite if the sample shows that it proves nothing."""
        peak, targets = self.listed.highest(direction), self.targets
        ends, weights = targets.ends(direction), np.abs(direction)
        margin = _CLEARLY_ABOVE * (peak.size + weights @ np.abs(ends)) + 2 * weights @ targets.radius
        if not self.is_capped and peak.score > direction @ ends + margin:
            return Peak(np.inf, np.inf, peak.size, lambda _: None)
        self._fetch(direction)
        listed = self.listed
        peak = listed.highest(direction)

        def face(slack: float) -> Any:
            found = peak.face(slack)
            return found and replace(self, cuts=found.cuts)

        if not self.is_capped:
            return Peak(peak.score, peak.ceiling, peak.size, face)
        # By weak duality any level gives an upper bound, and the sample's level gives nearly the least.
        scores = listed.features.scores(direction)
        first = self._bound(direction, float(listed.region.best(scores)[1][0]))
        least = self._lowered(direction, first, scores, direction @ ends + margin)
        return Peak(first.score, least.score + least.rounding, first.size, face)

    def _bound(self, direction: Floats, level: float) -> _LevelBound:
        key, bounds = (direction.tobytes(), level, self.cuts), self.sample.bounds
        if key not in bounds:
            bounds[key] = self.sample.stream.now(_Gain(self.rows, direction, level))[0]
        gain, size, spread, mass = bounds[key]
        return _LevelBound(level, level + gain, 1 - mass, size, 4 * ROUNDING * size + TOTAL_ROUNDING * spread)

    def _lowered(self, direction: Floats, bound: _LevelBound, scores: Floats, aim: float) -> _LevelBound:
        """A bound that is below the aim, if any level gives one. It tries where two tangents cross (Kelley 1960)."""
        end = float(scores.min() if bound.slope > 0 else scores.max())
        if not bound.at(end) < aim < bound.score < np.inf:
            return bound
        left, right = sorted([bound, self._bound(direction, end)], key=lambda each: each.level)
        for _ in range(_MOST_ROUNDS):
            level = (right.at(0) - left.at(0)) / (left.slope - right.slope)
            if not (left.level < level < right.level and left.at(level) < aim < min(left.score, right.score)):
                break
            found = self._bound(direction, level)
            left, right = (left, found) if found.slope > 0 else (found, right)
        return min(left, right, key=lambda each: each.score)

    def starved(self) -> Mask:
        self._fetch_conditions()
        return self.listed.starved()

    def _fetch_conditions(self) -> None:
        """Adds to the sample rows that meet each condition which none of its own does."""
        starved, nowhere = self.listed.starved(), np.zeros(len(self.targets.low))
        conditions = (tree for tree, columns in self.listed.conditions if starved[columns].any())
        self.sample.fetch(self.listed, (Probe(nowhere, tree) for tree in conditions))

    @property
    def has_exact_program(self) -> bool:  # type: ignore[override]
        """False under caps, where the sample can meet what the table cannot."""
        return not self.is_capped

    def linear(self) -> LinearProgram:
        return _SampleProgram(self)

    def range_of(self, subject: Node | int, condition: Node | None) -> Bounds | None:
        """As the driver's `range_of`. At each end of the sample's range, a pass looks for rows that price higher."""
        if self.is_capped:
            return self._range_under_caps(subject, condition)
        nowhere = np.zeros(len(self.targets.low))
        for _ in range(_MOST_ROUNDS):
            values, chance, maximise = extremes = self.listed.extremes(subject, condition)
            span = span_of(extremes)
            probes = [] if span else [Probe(nowhere, condition)]
            for sign, end in zip((-1, 1), span or (), strict=False):
                prices = maximise(sign * (values - (0 if chance is None else end * chance))).direction
                if isinstance(subject, int):
                    probes.append(Probe(prices + sign * self._unit(subject)))
                else:
                    gain = times(constant(sign, subject.span), minus(subject, end))
                    probes.append(Probe(prices, guarded(gain, condition) if condition else gain))
            if not self.sample.fetch(self.listed, probes):
                return span
        raise Undecidable

    def _range_under_caps(self, subject: Node | int, condition: Node | None) -> Bounds:
        """The range of a plain mean under constant caps alone.

        Every row has the least ratio, and the rows in one tail of the prior share what is left.
        """
        formula, support = self.sample.rows.formula, self.sample.support
        assert formula.limits
        floor, cap = formula.limits[:2]
        if condition or self.targets.is_bounded.any() or uses(floor, cap).columns:
            raise Undecidable
        if isinstance(subject, int):  # a margin's cell, so the best level is one of its two values
            low, high = (
                min(self._bound(sign * self._unit(subject), level).score for level in (0, sign)) for sign in (-1, 1)
            )
            return -low, high
        growth, prior = math.exp(support.census.log_total + formula.log_unit), support.measure
        least, greatest = (
            growth * (constant_of(floor) if floor else 0),
            growth * (constant_of(cap) if cap else math.inf),
        )
        level = float(np.clip(1 - (1 - least) / (greatest - least), 0, 1)) if greatest > least else 0.0

        def highest(tree: Node) -> float:
            return least * prior.mean(tree) + (1 - least) * prior.tail_mean(tree, level)

        return -highest(Node("negate", subject.span, (subject,))), highest(subject)


class _SampleProgram(OutcomeProgram):
    """The linear program on the sample, whose refutations are checked on the table."""

    def __init__(self, whole: StreamProblem) -> None:
        self._whole = whole
        super().__init__(whole.listed)

    def clash(self, among: Mask | None = None) -> Floats | None:
        program = self
        for _ in range(_MOST_ROUNDS):
            direction = OutcomeProgram.clash(program, among)
            if direction is None or refutes(self._whole, direction):
                return direction
            if program._listed is self._whole.listed:
                break
            program = _SampleProgram(self._whole)
        raise Undecidable

    def least_widening(self, units: Floats) -> float:
        """A width that serves the sample serves the table, unless there are caps."""
        if self._whole.is_capped:
            raise Undecidable
        return super().least_widening(units)
