"""How the constraints move with the sample's statistics: their targets, their noise, and the features themselves."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.backends.sensitivity import Gradient
from maxent_cli.language.tree import Node, constant, minus, times
from maxent_cli.limits import require_memory
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.results.errors.sample import Sample
from maxent_cli.results.errors.tape import Statistic
from maxent_cli.solver.arrays import Floats, Indices


class _Shift(NamedTuple):
    """For a unit change in one statistic."""

    columns: Indices
    # Of the end that binds, less σ²λ and the mean of the feature's own change.
    targets: Floats
    variances: Floats
    # Σ λ × the change in each feature, if any changes.
    tilt: Node | None


class _Stated(NamedTuple):
    """Some columns, with one statistic nudged."""

    ends: Floats
    variances: Floats
    features: dict[int, Node]
    step: float


class MovingTargets:
    def __init__(self, answer: Answer, sample: Sample) -> None:
        self._answer, self._sample, self._reweighting = answer, sample, sample.reweighting
        self._constraints, fit = answer.model.constraints, answer.fit
        # Positive where an interval's low end binds.
        self._sides = np.where(fit.infinite, np.sum(fit.directions, axis=0), fit.multipliers)
        self._readers: dict[Statistic, list[int]] = defaultdict(list)
        self._readings = self._recorded()

    def _recorded(self) -> list[Statistic]:
        reweighting, sample = self._reweighting, self._sample
        for at in reweighting.moving_claims:
            for reading in sample.tape.record(lambda at=at: self._read_claim(at))[1]:  # type: ignore[misc]
                self._readers[reading].append(at)
        return list(dict.fromkeys([*self._readers, *sample.tape.record(self._read_the_rest)[1]]))

    def _read_claim(self, at: int) -> None:
        names = self._sample.names()
        claim = self._reweighting.restated(at, names)
        for tree in filter(None, (claim.subject, *(claim.moment.args if claim.moment else ()))):
            self._reweighting.parts.read(tree, names)

    def _read_the_rest(self) -> None:
        for tree in self._reweighting.other_moving_trees:
            self._reweighting.parts.read(tree, self._sample.names())
        if self._reweighting.penalty_moves:
            self._sample.data_total()

    @property
    def moves(self) -> bool:
        return bool(self._readings or self._reweighting.moving_margins)

    @cached_property
    def statistics(self) -> Floats:
        """The deviations of each statistic that the constraints read, one to a row."""
        shape = len(self._readings), self._sample.width
        require_memory(8 * shape[0] * shape[1], "the errors of the targets", self._reweighting.design.position)
        deviations = np.empty(shape)
        for at, reading in enumerate(self._readings):
            deviations[at] = self._sample.deviations(reading)
        return deviations

    @cached_property
    def _shifts(self) -> dict[int, _Shift]:
        errors = enumerate(np.linalg.norm(self.statistics, axis=1).tolist())
        return {at: self._shift(self._readings[at], error) for at, error in errors if error}

    @cached_property
    def _columns_of_groups(self) -> list[Indices]:
        return self._constraints.columns_of_groups()

    def _shift(self, reading: Statistic, error: float) -> _Shift:
        places = sorted({*self._readers[reading], *self._reweighting.dependent_claims})
        if self._reweighting.penalty_moves and reading == ("data", "total"):
            places = list(range(len(self._constraints.groups)))
        columns = np.concatenate([np.zeros(0, np.intp), *(self._columns_of_groups[at] for at in places)])
        up, down = (
            self._stated(reading, sign * self._sample.tape.step(reading, error), places, columns) for sign in (1, -1)
        )
        width, multipliers = up.step - down.step, self._answer.fit.multipliers[columns]
        variances = (up.variances - down.variances) / width
        targets = np.nan_to_num(up.ends - down.ends) / width - variances * multipliers
        tilts = []
        for at, feature in up.features.items():
            if feature != down.features[at]:
                change = times(constant(1 / width, feature.span), minus(feature, down.features[at]))
                targets[at] -= self._answer.measure.mean(change)
                tilts.append(times(constant(multipliers[at], feature.span), change))
        tilt = Node("sum", tilts[0].span, tuple(tilts), operators=("+",) * (len(tilts) - 1)) if tilts else None
        return _Shift(columns, targets, variances, tilt)

    def _stated(self, reading: Statistic, step: float, places: list[int], columns: Indices) -> _Stated:
        reweighting, whole = self._reweighting, self._constraints
        with self._sample.tape.nudging(reading, step) as taken:
            names = self._sample.names()
            groups = reweighting.groups_under(names, self._readers[reading])
            part: ConstraintSet = replace(
                whole,
                groups=tuple(groups[at] for at in places),
                covered=whole.covered and tuple(whole.covered[at] for at in places),
            )
            if reweighting.penalty_moves:
                part = reweighting.penalised(part, self._sample.data_total())
            features = {at: reweighting.parts.as_numbers(formula.tree, names) for at, formula in part.formulas.items()}
        low, high, sigma = part.ends
        return _Stated(np.where(self._sides[columns] > 0, low, high), sigma**2, features, taken)

    @cached_property
    def tilts(self) -> list[Node]:
        return [shift.tilt for shift in self._shifts.values() if shift.tilt]

    def deviations(self, gradient: Gradient, of_variances: Floats | None = None) -> Floats:
        """Through the constraints alone. `of_variances` holds any direct derivatives with respect to each σ²."""
        slopes, tilts = np.zeros(len(self._readings)), iter(gradient.tilts)
        for at, shift in self._shifts.items():
            slopes[at] = gradient.targets[shift.columns] @ shift.targets + (next(tilts) if shift.tilt else 0)
            if of_variances is not None:
                slopes[at] += of_variances[shift.columns] @ shift.variances
        return np.asarray(slopes @ self.statistics + self.through_margins(gradient.targets))

    def through_margins(self, slopes: Floats) -> Floats:
        total, multipliers = np.zeros(1), self._answer.fit.multipliers
        for moving in self._reweighting.moving_margins:
            if (own := slopes[moving.columns]).any():
                total = total + self._sample.of_margin(moving, own, multipliers[moving.columns])
        return total
