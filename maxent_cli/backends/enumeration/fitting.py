"""From a program to a verified optimum or refutation: Newton first, and a linear program only if it falters."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from maxent_cli.backends.answer import Optimum
from maxent_cli.backends.enumeration.feasibility.certificates import exposed_face, refutes
from maxent_cli.backends.enumeration.feasibility.faces import face_from_drift, fewest, may_hide_a_face
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure, LinearProgram
from maxent_cli.backends.enumeration.feasibility.reach import Reach
from maxent_cli.backends.enumeration.oracle import OutcomeOracle, OutcomePoint, OutcomeRun, hessian_of
from maxent_cli.backends.enumeration.program import Face, Program
from maxent_cli.backends.enumeration.verifier import is_optimal
from maxent_cli.solver.arrays import TINY, Floats, Mask
from maxent_cli.solver.newton.loop import minimise
from maxent_cli.solver.newton.oracle import dual_value
from maxent_cli.solver.newton.stopping import Ending
from maxent_cli.solver.targets import Targets, allowance
from maxent_cli.solver.trace import NO_TRACE, Trace

_MOST_RUNS = 200
_MOST_RECONCILIATIONS = 2
Descent = Callable[[Program, OutcomePoint, float], OutcomeRun]


@dataclass(frozen=True)
class Fit(Optimum):
    p: Floats
    alpha: Floats
    # The outcomes that the boundary leaves free to move.
    movable: Mask


@dataclass(frozen=True)
class Infeasible:
    # Verified for the whole program, or else on a face that is itself verified.
    directions: tuple[Floats, ...]


@dataclass(frozen=True)
class Undecided:
    multipliers: Floats
    p: Floats
    iterations: int


Outcome = Fit | Infeasible | Undecided


def fit(
    program: Program,
    tolerance: float,
    start: Floats | None = None,
    descent: Descent | None = None,
    trace: Trace = NO_TRACE,
) -> Outcome:
    """`descent` replaces Newton's method once the boundary is known."""
    return _Search(program, tolerance, descent, trace).outcome(start)


class _Search:
    def __init__(self, whole: Program, tolerance: float, descent: Descent | None, trace: Trace) -> None:
        self._whole = self._program = whole
        self._tolerance, self._descent, self._trace = tolerance, descent, trace
        self._faces: list[Face] = []
        self._iterations = 0

    def outcome(self, start: Floats | None) -> Outcome:
        # Each run, after the faces that were taken before it.
        runs: list[tuple[list[Face], OutcomeRun]] = []
        while len(runs) < _MOST_RUNS:
            found = self._plain_finding()
            if found is None:
                run = self._minimise(_better_start(self._program, None if runs else start))
                runs.append((self._faces, run))
                found = self._diagnose(run)
            if found is None:
                break
            if not isinstance(found, Face):
                return Infeasible((*(face.direction for face in self._faces), found))
            self._stand_on([*self._faces, found])
            self._trace.phase("a boundary: some outcomes are held at their limits")
        # A target just inside the boundary can pass for one on it, until the residuals show otherwise.
        for faces, run in (runs[-1], *runs[:-1][:1]):
            if answer := self._finish(faces, run):
                return answer
        return Undecided(run.point.multipliers, run.point.state.p, self._iterations)

    def _stand_on(self, faces: list[Face]) -> None:
        self._faces, self._program = faces, reduce(Program.on, faces, self._whole)

    def _minimise(
        self, point: OutcomePoint, targets: Targets | None = None, *, is_interior: bool = False
    ) -> OutcomeRun:
        oracle, targets = OutcomeOracle(self._program), targets or self._program.targets
        run = minimise(oracle, targets, point, self._tolerance, self._trace, is_interior)
        self._iterations += run.iterations
        return run

    def _plain_finding(self) -> Face | Floats | None:
        """A face or a refutation that each moment's own reach shows."""
        program, reach = self._program, Reach.of(self._program)
        forcing = reach.forcing(program)
        refutation = self._first_to_refute(reach.first_beyond(program), forcing)
        return exposed_face(program, forcing) if refutation is None else refutation

    def _first_to_refute(self, *directions: Floats) -> Floats | None:
        return next((each for each in directions if each.any() and refutes(self._program, each)), None)

    def _diagnose(self, run: OutcomeRun) -> Face | Floats | None:
        """A face or a refutation that explains why Newton's method faltered."""
        program, targets = self._program, self._program.targets
        if run.ending == Ending.CONVERGED:
            if not may_hide_a_face(program, run):
                return None
        else:
            guesses = (targets.admissible(guess * targets.hard) for guess in (run.point.multipliers, run.last_step))
            if (refutation := self._first_to_refute(*guesses)) is not None:
                return refutation
        if face := face_from_drift(program, run):
            return face
        with suppress(LinearFailure):
            linear = LinearProgram(program, run.point.scores)
            if (refutation := linear.clash()) is not None:
                return refutation
            # A miss that is too small for the linear program to see may still be more than rounding.
            direction = linear.tightest_direction()
            return direction if refutes(program, direction) else exposed_face(program, direction)
        return None

    def _finish(self, faces: list[Face], run: OutcomeRun) -> Fit | None:
        self._stand_on(faces)
        were_intervals = self._program.targets.is_interval
        self._stand_on(fewest(self._whole, faces))
        if not np.array_equal(were_intervals, self._program.targets.is_interval):
            # An interval that the face no longer presses on needs a multiplier of the right sign.
            run = self._minimise(_better_start(self._program, None))
        answers = (self._verified(*attempt) for attempt in self._attempts(run))
        return next((answer for answer in answers if answer), None)

    def _attempts(self, run: OutcomeRun) -> Iterator[tuple[OutcomeRun, bool]]:
        """Ever more effort. With each run, whether rounding may be what kept it from the typed targets."""
        program = self._program
        if self._descent:
            run = self._descent(program, _better_start(program, None), self._tolerance)
            self._iterations = run.iterations
            yield run, False
            return
        if run.ending != Ending.CONVERGED:
            self._trace.phase("no boundary or conflict found: going on")
            run = self._minimise(run.point, is_interior=True)
        yield run, run.ending != Ending.CONVERGED
        self._trace.phase("scores recomputed: added up along a wild path, they may have strayed from λ·f")
        run = self._minimise(OutcomeOracle(program).at(run.point.multipliers), is_interior=True)
        yield run, run.ending != Ending.CONVERGED
        # Dependent targets may disagree in their last digits, and each can take only its own share of that.
        for _ in range(_MOST_RECONCILIATIONS):
            self._trace.phase("dependent targets reconciled in their last digits")
            run = self._minimise(run.point, _reconciled(program, run, self._tolerance), is_interior=True)
            yield run, True

    def _verified(self, run: OutcomeRun, within_rounding: bool) -> Fit | None:
        multipliers, state, targets = run.point.multipliers, run.point.state, self._program.targets
        directions = tuple(face.direction for face in self._faces)
        if not is_optimal(
            self._whole, directions, multipliers, state.p, self._tolerance, within_rounding=within_rounding
        ):
            return None
        unknown = np.zeros(len(multipliers), bool)
        found = Fit(
            multipliers, directions, unknown, self._iterations, state.p, state.alpha, self._program.region.movable
        )
        self._trace.close(run.point, targets)
        bearing = ~found.infinite & targets.hard & (~targets.is_interval | (multipliers != 0))
        return replace(found, dependent=run.hessian.dependent(bearing)) if run.hessian else found


def _better_start(program: Program, start: Floats | None) -> OutcomePoint:
    cold = OutcomeOracle(program).at(np.zeros(program.features.count))
    if start is None:
        return cold
    warm = OutcomeOracle(program).at(program.targets.admissible(start))
    return warm if dual_value(warm, program.targets) < dual_value(cold, program.targets) else cold


def _reconciled(program: Program, run: OutcomeRun, tolerance: float) -> Targets:
    """Targets near the typed ones that can all be met."""
    targets, point, moments = program.targets, run.point, program.means(run.point.state.p)
    effective = targets.effective(point.multipliers, moments)
    deviations = program.features.deviations(point.state.p, effective)
    room = allowance(effective, deviations, tolerance) + targets.leeway(deviations)
    binding = (point.multipliers != 0) | (np.minimum(moments - targets.low, targets.high - moments) <= room)
    hessian = hessian_of(program, point.state.curvature)
    return targets.moved(
        -np.clip(hessian.disagreement(binding & (room > TINY), effective - moments, room), -room, room)
    )
