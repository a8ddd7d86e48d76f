"""From a program to a verified optimum or refutation: Newton first, and a linear program only if it falters."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from maxent_cli.backends.enumeration.feasibility.faces import fewest
from maxent_cli.backends.enumeration.feasibility.reduction import FacialReduction, Finding
from maxent_cli.backends.enumeration.oracle import OutcomeOracle, OutcomePoint, OutcomeRun
from maxent_cli.backends.enumeration.program import Face, Program
from maxent_cli.backends.enumeration.tails import tail_program, underflowing_columns
from maxent_cli.backends.enumeration.verifier import is_optimal
from maxent_cli.backends.enumeration.weighted_answer import Fit as Fit
from maxent_cli.records import frozen
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.loop import minimise
from maxent_cli.solver.newton.oracle import dual_value
from maxent_cli.solver.newton.reconciling import reconciled
from maxent_cli.solver.newton.stopping import Ending
from maxent_cli.solver.targets import Targets
from maxent_cli.solver.trace import NO_TRACE, Trace

Descent = Callable[[Program, OutcomePoint, float], OutcomeRun]


@frozen
class Infeasible:
    # The last is the certificate. Any before it expose faces that hold exactly: a target at the end of its range.
    directions: tuple[Floats, ...]


@frozen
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
        self._reduction = FacialReduction(whole)
        self._tolerance, self._descent, self._trace = tolerance, descent, trace
        self._iterations = 0

    @property
    def _program(self) -> Program:
        return self._reduction.program

    def outcome(self, start: Floats | None) -> Outcome:
        reduction, run = self._reduction, None
        for _ in range(settings.MOST_FACES):
            if (found := reduction.plain_finding()) is None:
                run, found = self._run_and_finding(None if run else start)
            if isinstance(found, Face):
                reduction.stand_on([*reduction.faces, found])
                self._trace.phase("a boundary: some outcomes are held at their limits")
                continue
            if found is not None:
                if proof := reduction.proof_from(found):
                    return Infeasible(proof)
            elif not reduction.gives_up_a_starving_face():
                if run and (answer := self._finish(run)):
                    return answer
                # A target just inside the boundary can pass for one on it, until the residuals show otherwise.
                if not reduction.retreat():
                    break
            self._trace.phase("that boundary was only rounding: going back")
        point = run.point if run else _better_start(self._program, None)
        return Undecided(point.multipliers, point.state.p, self._iterations)

    def _minimise(
        self, point: OutcomePoint, targets: Targets | None = None, *, is_interior: bool = False
    ) -> OutcomeRun:
        oracle, targets = OutcomeOracle(self._program), targets or self._program.targets
        run = minimise(oracle, targets, point, self._tolerance, self._trace, is_interior)
        self._iterations += run.iterations
        return run

    def _run_and_finding(self, start: Floats | None) -> tuple[OutcomeRun, Finding]:
        run = self._minimise(_better_start(self._program, start))
        if (found := self._reduction.diagnosis(run)) is not None or run.ending == Ending.CONVERGED or self._descent:
            return run, found
        run = self._carried_on(run)
        return run, self._reduction.finding_once_settled(run)

    def _carried_on(self, run: OutcomeRun) -> OutcomeRun:
        if run.ending == Ending.STALLED and not self._program.targets.hard.all():
            return self._path_from_large_sigma()
        self._trace.phase("no boundary or conflict found: going on")
        # The line search cannot see a light tail, where Newton's steps would go unchecked.
        point, least = run.point, settings.LIGHT_TAIL * run.point.state.p.max()
        if (in_tail := underflowing_columns(self._program, point.state.p, least)).any():
            point = self._with_tail_fitted(point, in_tail) or point
        return self._minimise(point, is_interior=True)

    def _finish(self, run: OutcomeRun) -> Fit | None:
        reduction, faces, were_intervals = self._reduction, self._reduction.faces, self._program.targets.is_interval
        reduction.stand_on(fewest(reduction.whole, faces))
        if not np.array_equal(were_intervals, self._program.targets.is_interval):
            # An interval that no longer forces the face needs a multiplier of the right sign.
            run = self._minimise(_better_start(self._program, None))
            run = run if run.ending == Ending.CONVERGED else self._carried_on(run)
        answer = next(filter(None, (self._verified(*attempt) for attempt in self._attempts(run))), None)
        reduction.stand_on(faces)
        return answer

    def _attempts(self, run: OutcomeRun) -> Iterator[tuple[OutcomeRun, bool]]:
        """Ever more effort. With each run, whether rounding may be what kept it from the typed targets."""
        program = self._program
        if self._descent:
            run = self._descent(program, _better_start(program, None), self._tolerance)
            self._iterations = run.iterations
            yield run, False
            return
        yield run, run.ending != Ending.CONVERGED
        self._trace.phase("scores recomputed: added up along a wild path, they may have strayed from λ·f")
        run = self._minimise(OutcomeOracle(program).at(run.point.multipliers), is_interior=True)
        yield run, run.ending != Ending.CONVERGED
        # Rounding that is only a worst case may be far more than a rare condition has, so it is drawn on last.
        targets = program.targets
        sure = [replace(targets, radius=targets.radius * ~np.asarray(targets.is_worst_case))]
        for each in sure * bool(np.any(targets.is_worst_case)) + [targets] * settings.MOST_RECONCILIATIONS:
            self._trace.phase("dependent targets reconciled in their last digits")
            moved = replace(reconciled(each, run.point, self._tolerance), radius=targets.radius)
            run = self._minimise(run.point, moved, is_interior=True)
            yield run, True

    def _path_from_large_sigma(self) -> OutcomeRun:
        """Where noisy targets cannot be met λ is near 1/σ², and from afar the dual looks piecewise linear.

        Each σ of a shrinking sequence gives a warm start for the next, as a barrier's weight does.
        """
        program, targets = self._program, self._program.targets
        point = _better_start(program, None)
        sigma = program.column_sizes() * ~targets.hard
        while ((sigma := sigma * settings.SIGMA_SHRINKAGE) > targets.sigma).any():
            self._trace.phase("noisy targets are far off: a larger σ first")
            point = self._minimise(point, replace(targets, sigma=np.maximum(sigma, targets.sigma))).point
        self._trace.phase("with σ as stated")
        return self._minimise(point, is_interior=True)

    def _with_tail_fitted(self, point: OutcomePoint, columns: Mask) -> OutcomePoint | None:
        program = tail_program(self._program, columns, point.multipliers, point.alpha, point.state.p)
        found = fit(program, self._tolerance, point.multipliers * columns)
        if not isinstance(found, Fit) or found.directions:
            return None
        self._iterations += found.iterations
        return OutcomeOracle(self._program).at(np.where(columns, found.multipliers, point.multipliers))

    def _verified(self, run: OutcomeRun, within_rounding: bool) -> Fit | None:
        point, targets, movable = run.point, self._program.targets, self._program.region.movable
        if (in_tail := underflowing_columns(self._program, point.state.p)).any():
            if (fitted := self._with_tail_fitted(point, in_tail)) is None:
                return None
            point = fitted
        multipliers, p, directions = (
            point.multipliers,
            point.state.p,
            tuple(face.direction for face in self._reduction.faces),
        )
        whole = self._reduction.whole
        if not is_optimal(
            whole, directions, multipliers, p, self._tolerance, within_rounding=within_rounding, elsewhere=in_tail
        ):
            return None
        found = Fit(
            multipliers, directions, np.zeros(len(multipliers), bool), self._iterations, p, point.alpha, movable
        )
        self._trace.close(point, targets)
        bearing = ~found.infinite & ~in_tail & targets.hard & (~targets.is_interval | (multipliers != 0))
        return replace(found, dependent=run.hessian.dependent(bearing)) if run.hessian else found


def _better_start(program: Program, start: Floats | None) -> OutcomePoint:
    cold = OutcomeOracle(program).at(np.zeros(program.features.count))
    if start is None:
        return cold
    warm = OutcomeOracle(program).at(program.targets.admissible(start))
    return warm if dual_value(warm, program.targets) < dual_value(cold, program.targets) else cold
