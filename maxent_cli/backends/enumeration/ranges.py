"""The lowest and highest value that constraints allow a moment, for conflicts and for `--bounds`."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from maxent_cli.backends.answer import Span
from maxent_cli.backends.enumeration.feasibility import settings
from maxent_cli.backends.enumeration.feasibility.certificates import exposed_face, on_faces
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure, LinearProgram
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.oracle import OutcomeOracle
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.language.tree import Node, guarded
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.loop import minimise


@dataclass
class Extremes:
    """Over the distributions on a layout that meet the chosen columns, or all of them."""

    layout: Layout
    linear: LinearProgram | None = None

    @staticmethod
    def on_faces(layout: Layout, directions: tuple[Floats, ...]) -> "Extremes":
        """On an answer's boundary: off it, rounding in the targets would let a ratio reach excluded outcomes."""
        program = on_faces(layout.program, *directions)
        return Extremes(replace(layout, program=program))

    def on_its_face(self) -> "Extremes":
        """The same, where there is no answer to show the boundary."""
        program = self.layout.program
        while face := exposed_face(program, LinearProgram(program).tightest_direction()):
            program = program.on(face)
        return Extremes(replace(self.layout, program=program))

    def maximiser(self, among: Mask | None) -> Callable[[Floats], Floats | None]:
        program = self.layout.program
        if not (program.targets.hard if among is None else among).any():
            return lambda values: program.region.best(values)[0]

        def maximiser(values: Floats) -> Floats | None:
            if program.region.lower is not None and program.region.size > settings.MOST_TO_PIVOT:
                self.linear = LinearProgram(program, _nearly_best_scores(program, values, among))
            self.linear = self.linear or LinearProgram(program)
            optimum = self.linear.maximise(values, among)
            if program.region.size <= settings.MOST_TO_PIVOT and 0 < optimum.p @ (values != 0) < settings.LP_FAINT:
                with suppress(LinearFailure):
                    optimum = LinearProgram(program, magnified_about=optimum.p).maximise(values, among)
            return optimum.p if optimum.value < math.inf else None

        return maximiser

    def values(self, tree: Node) -> Floats:
        space = self.layout.space
        return space.finite_feature(tree, space.region.movable)

    def of_values(self, values: Floats, among: Mask | None = None, chance: Floats | None = None) -> Span | None:
        """Of the mean, or the mean given a condition. None if the condition cannot have any probability."""
        maximise = self.maximiser(among)
        if chance is None:
            centre = float(np.median(values[:: 1 + len(values) // settings.CENTRE_SAMPLE]))
            lowest, highest = (maximise(sign * (values - centre)) for sign in (-1, 1))
            low, high = sorted((_mean(lowest, values, -math.inf), _mean(highest, values, math.inf)))
            return low, high
        start = maximise(chance)
        if start is None or not start @ chance > settings.LEAST_RESOLVED_CHANCE:
            return None
        low, high = (sign * _highest_ratio(sign * values, chance, start, maximise) for sign in (-1, 1))
        return low, high

    def of_moment(self, subject: Node, condition: Node | None, among: Mask | None = None) -> Span | None:
        if condition is None:
            return self.of_values(self.values(subject), among)
        return self.of_values(self.values(guarded(subject, condition)), among, self.values(condition))


def _nearly_best_scores(program: Program, values: Floats, among: Mask | None) -> Floats:
    """Under caps, most outcomes change sides between two vertices, which is slow work for the simplex method.

    Tilting the entropy ever harder towards the values leaves only a few to decide.
    """
    targets = program.targets.only(program.targets.hard if among is None else program.targets.hard & among)
    tilt, multipliers = values / (values.std() or 1), np.zeros(program.features.count)
    for _ in range(settings.TILTS):
        tilt, multipliers = settings.TILT_GROWTH * tilt, settings.TILT_GROWTH * multipliers
        tilted = replace(program, link=replace(program.entropy, tilt=tilt), targets=targets)
        oracle = OutcomeOracle(tilted)
        point = minimise(oracle, targets, oracle.at(multipliers), settings.TILT_TOLERANCE).point
        multipliers = point.multipliers
    return point.scores + tilt + program.entropy.log_prior


def _mean(p: Floats | None, values: Floats, unbounded: float) -> float:
    if p is None:
        return unbounded
    rough = float(p @ values) / p.sum()
    mean = rough + float(p @ (values - rough))
    # The program's own noise should not show as a bound of 1e-17.
    return 0.0 if abs(mean) < settings.BOUND_NOISE * (p @ np.abs(values)) else float(mean)


def _highest_ratio(values: Floats, chance: Floats, p: Floats, maximise: Callable[[Floats], Floats | None]) -> float:
    """Dinkelbach's method: r is the highest ratio when no distribution has values − r × chance above 0."""
    ratio = float(p @ values / (p @ chance))
    for _ in range(settings.MOST_RATIO_ROUNDS):
        if (better := maximise(values - ratio * chance)) is None:
            return math.inf
        if (
            not better @ chance > settings.LEAST_RESOLVED_CHANCE
            or not (higher := float(better @ values / (better @ chance))) > ratio
        ):
            break
        ratio = higher
    return ratio + 0.0


def range_of_form(form: LinearForm, extremes: Extremes) -> Span | None:
    weight, moment = (1.0, None) if form.is_plain else form.terms[0]
    found = extremes.of_moment(moment.args[0], moment.condition) if moment else extremes.of_moment(form.feature(), None)
    if found is None:
        return None
    low, high = sorted(weight * end + form.offset for end in found)
    return low, high
