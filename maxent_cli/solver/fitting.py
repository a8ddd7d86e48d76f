"""From a program to a verified optimum or refutation: Newton first, and a linear program only if it falters."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.certificates import exposed_face, refutes
from maxent_cli.solver.faces import as_one, face_from_drift, may_hide_a_face, thinned
from maxent_cli.solver.line_search import Point, dual_value, point_at
from maxent_cli.solver.linear import LinearFailure, LinearProgram
from maxent_cli.solver.newton import Ending, Run, minimise
from maxent_cli.solver.program import Face, Program
from maxent_cli.solver.reach import Reach
from maxent_cli.solver.verifier import is_optimal

_MOST_FACES = 200
Descent = Callable[[Program, Point, float], Run]


@dataclass(frozen=True)
class Fit:
    """A verified optimum. On a boundary, λ is `multipliers` plus the limit along each of `directions` in turn."""

    multipliers: Floats
    p: Floats
    alpha: Floats
    directions: tuple[Floats, ...]
    # The outcomes that the boundary leaves free to move.
    movable: Mask
    # The constraints whose multipliers can be traded against each other.
    dependent: Mask
    iterations: int

    @property
    def infinite(self) -> Mask:
        return np.asarray(np.any([np.zeros(len(self.multipliers)), *self.directions], axis=0))


@dataclass(frozen=True)
class Refuted:
    # Verified for the whole program, or else on a face that is itself verified.
    directions: tuple[Floats, ...]


@dataclass(frozen=True)
class Unsettled:
    multipliers: Floats
    p: Floats
    iterations: int


Outcome = Fit | Refuted | Unsettled


def fit(program: Program, tolerance: float, start: Floats | None = None, descent: Descent | None = None) -> Outcome:
    """`descent` replaces Newton's method once the boundary is known."""
    return _Search(program, tolerance, descent).run(start)


class _Search:
    def __init__(self, whole: Program, tolerance: float, descent: Descent | None) -> None:
        self._whole = self._program = whole
        self._tolerance, self._descent = tolerance, descent
        self._faces: list[Face] = []
        self._iterations = 0

    def run(self, start: Floats | None) -> Outcome:
        first: Run | None = None
        while True:
            if refutation := self._take_plain_faces():
                return refutation
            run = self._minimise(self._program, self._better_start(start))
            if run.ending == Ending.CONVERGED and not may_hide_a_face(self._program, run):
                break
            first, start = first or run, None
            found = self._diagnose(run)
            if isinstance(found, Refuted):
                return found
            if found is None or len(self._faces) == _MOST_FACES:
                break
            self._take(found)
        return (
            self._finish(run)
            or self._finish_off_the_face(first)
            or self._finish_within_rounding()
            or self._give_up(run)
        )

    def _take_plain_faces(self) -> Refuted | None:
        while True:
            reach = Reach.of(self._program)
            for number in np.flatnonzero(beyond := reach.beyond(self._program))[:1]:
                direction = np.where(np.arange(len(beyond)) == number, beyond, 0.0)
                if refutes(self._program, direction):
                    return self._refuted(direction)
            forcing = reach.forcing(self._program)
            if forcing.any() and refutes(self._program, forcing):
                return self._refuted(forcing)
            if (face := exposed_face(self._program, forcing)) is None:
                return None
            self._take(face)

    def _take(self, face: Face) -> None:
        self._faces.append(face)
        self._program = self._program.on(face)

    def _refuted(self, direction: Floats) -> Refuted:
        return Refuted((*(face.direction for face in self._faces), direction))

    def _better_start(self, start: Floats | None) -> Point:
        program = self._program
        cold = point_at(program, np.zeros(program.features.count))
        if start is None:
            return cold
        warm = point_at(program, program.targets.admissible(start))
        return warm if dual_value(program, warm) < dual_value(program, cold) else cold

    def _minimise(self, program: Program, point: Point, *, patient: bool = False) -> Run:
        run = minimise(program, point, self._tolerance, patient=patient)
        self._iterations += run.iterations
        return run

    def _diagnose(self, run: Run) -> Face | Refuted | None:
        program = self._program
        for direction in (run.point.multipliers, run.last_step) if run.ending != Ending.CONVERGED else ():
            if refutes(program, direction := program.targets.admissible(direction * program.targets.hard)):
                return self._refuted(direction)
        if face := face_from_drift(program, run):
            return face
        with suppress(LinearFailure):
            linear = LinearProgram(program, run.point.scores)
            if (certificate := linear.clash()) is not None:
                return self._refuted(certificate)
            return exposed_face(program, linear.tightest_direction())
        return None

    def _finish(self, run: Run) -> Fit | None:
        if run.ending != Ending.CONVERGED:
            run = self._minimise(self._program, run.point, patient=True)
        if self._descent:
            run = self._descent(self._program, self._better_start(None), self._tolerance)
            self._iterations = run.iterations
        if found := self._verified(self._whole, run):
            return found
        # Scores that were added up along a wild path may have strayed from Fλ.
        return (
            self._verified(
                self._whole, self._minimise(self._program, point_at(self._program, run.point.multipliers), patient=True)
            )
            if not self._descent
            else None
        )

    def _finish_off_the_face(self, first: Run | None) -> Fit | None:
        """A target just inside the boundary can pass for one on it, until the residuals show otherwise."""
        if first is None or not self._faces or self._descent:
            return None
        inside = _Search(self._whole, self._tolerance, None)
        inside._iterations = self._iterations
        return None if inside._take_plain_faces() else inside._finish(first)

    def _finish_within_rounding(self) -> Fit | None:
        """Dependent targets may disagree in their last digits, which matters when the features' spread is small."""
        if self._descent or not self._whole.targets.rounding.any():
            return None
        program = self._program.aiming_at(self._program.targets.widened())
        run = self._minimise(program, point_at(program, np.zeros(program.features.count)), patient=True)
        return self._verified(self._whole, run, within_rounding=True)

    def _give_up(self, run: Run) -> Unsettled:
        return Unsettled(run.point.multipliers, run.point.state.p, self._iterations)

    def _verified(self, whole: Program, run: Run, *, within_rounding: bool = False) -> Fit | None:
        multipliers, state = run.point.multipliers, run.point.state
        directions = self._fewest_directions()
        if not is_optimal(whole, directions, multipliers, state.p, self._tolerance, within_rounding=within_rounding):
            return None
        targets = self._program.targets
        finite = ~np.any([np.zeros(len(multipliers)), *directions], axis=0)
        bearing = finite & targets.hard & (~targets.kinked | (multipliers != 0))
        dependent = run.curvature.dependent(bearing) if run.curvature else np.zeros(len(multipliers), bool)
        return Fit(
            multipliers, state.p, state.alpha, directions, self._program.region.movable, dependent, self._iterations
        )

    def _fewest_directions(self) -> tuple[Floats, ...]:
        merged = as_one(self._whole, self._faces) if self._faces else None
        if merged is not None:
            fewest = thinned(self._whole, merged)
            # A spared interval must still be held at its end, or its finite multiplier could have the wrong sign.
            held = self._whole.targets.pressed(fewest.direction)
            if np.array_equal(held.kinked, self._program.targets.kinked):
                return (fewest.direction,)
        return tuple(face.direction for face in self._faces)
