"""From a program to a verified optimum or a refutation: Newton first, and a linear program only if it falters."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from maxent_cli.backends.backend import Request
from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.oracle import TreeOracle, TreePoint
from maxent_cli.backends.elimination.program import Program
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.directions import mixes
from maxent_cli.solver.newton.loop import Run, minimise
from maxent_cli.solver.newton.oracle import dual_value
from maxent_cli.solver.newton.products import ProductHessian
from maxent_cli.solver.newton.reconciling import reconciled
from maxent_cli.solver.newton.stopping import Ending
from maxent_cli.solver.settings import MOST_RECONCILIATIONS
from maxent_cli.solver.targets import Targets

TreeRun = Run[TreePoint]
# Whether a point is optimal, given whether rounding may be what kept it from the typed targets.
Judge = Callable[[TreePoint, bool], bool]


@frozen
class Ended:
    """The last run, and the steps of all."""

    run: TreeRun
    iterations: int
    is_verified: bool


@frozen
class Refuted:
    # The faces that were taken, and then the direction that refutes the targets there.
    directions: tuple[Floats, ...]


def fit(program: Program, request: Request, is_optimal: Judge) -> Ended | Refuted:
    return _Search(request, is_optimal).outcome(program, np.zeros(len(program.targets.low), bool))


class _Search:
    def __init__(self, request: Request, is_optimal: Judge) -> None:
        self._request, self._trace, self._is_optimal = request, request.trace, is_optimal
        self._iterations = 0

    def outcome(self, whole: Program, spared: Mask) -> Ended | Refuted:
        """No face is sought along the `spared` columns."""
        runs: list[TreeRun] = []
        programs = [whole]
        while True:
            found = _plain_finding(program := programs[-1])
            if found is None:
                runs.append(self._minimise(_better_start(TreeOracle(program), None if runs else self._request.start)))
                found = None if runs[-1].ending == Ending.CONVERGED else _diagnosis(runs[-1], spared)
            if not isinstance(found, Program) or (runs and len(found.faces) > settings.MOST_FACES):
                break
            programs.append(found)
            self._trace.phase("a boundary: some outcomes are held at probability 0")
        if isinstance(found, np.ndarray):
            if not runs or _lifts(programs, found):
                return Refuted((*(face.direction for face in program.faces), found))
            unmet = found != 0
        else:
            unmet = _ruled_out(program) & (len(runs) > 1 and runs[-1].ending != Ending.CONVERGED)
        if (unmet & ~spared).any():
            self._trace.phase("that boundary may have been a rare event: starting again")
            return self.outcome(whole, spared | unmet)
        # A target just inside the boundary can pass for one on it, until the residuals show otherwise.
        for run, within_rounding in (
            attempt for start in (runs[-1], *runs[:-1][:1]) for attempt in self._attempts(start)
        ):
            if self._is_optimal(run.point, within_rounding):
                self._trace.close(run.point, run.point.oracle.program.targets)
                return Ended(run, self._iterations, True)
        return Ended(run, self._iterations, False)

    def _minimise(self, point: TreePoint, targets: Targets | None = None, *, is_interior: bool = False) -> TreeRun:
        oracle, request = point.oracle, self._request
        run = minimise(oracle, targets or oracle.program.targets, point, request.tolerance, self._trace, is_interior)
        self._iterations += run.iterations
        return run

    def _attempts(self, run: TreeRun) -> Iterator[tuple[TreeRun, bool]]:
        """Ever more effort."""
        if run.ending == Ending.CONVERGED:
            yield run, False
        self._trace.phase("no boundary or conflict found: going on")
        careful = TreeOracle(run.point.oracle.program, settings.LAST_RESORT_GRAM_LIMITS)
        run = self._minimise(_better_start(careful, run.point.multipliers), is_interior=True)
        yield run, True
        # Only a Hessian that is a matrix can tell which targets depend on which.
        for _ in range(0 if isinstance(run.hessian, ProductHessian) else MOST_RECONCILIATIONS):
            self._trace.phase("dependent targets reconciled in their last digits")
            targets = reconciled(careful.program.targets, run.point, self._request.tolerance)
            run = self._minimise(run.point, targets, is_interior=True)
            yield run, True


def _better_start(oracle: TreeOracle, start: Floats | None) -> TreePoint:
    targets = oracle.program.targets
    cold = oracle.at(np.zeros(len(targets.low)))
    if start is None:
        return cold
    warm = oracle.at(targets.admissible(start))
    return warm if dual_value(warm, targets) < dual_value(cold, targets) else cold


def _plain_finding(program: Program) -> Program | Floats | None:
    """A refutation or a face that each feature's own range shows."""
    beyond = program.beyond_reach()
    return program.finding(beyond * (np.cumsum(beyond != 0) == 1) if beyond.any() else program.forcing())


def _ruled_out(program: Program) -> Mask:
    """The targets beyond their reach by however little. One of 1e-20 is too small for a refutation to show."""
    (least, greatest), targets = program.reach, program.targets
    return targets.hard & (np.maximum(targets.low - greatest, least - targets.high) > targets.rounding)


def _lifts(programs: list[Program], certificate: Floats) -> bool:
    """Whether a refutation on the last of these nested faces holds on the first, once mixed with their directions.

    A face found by iterating holds only to rounding, and can take an event of probability 1e-13 for none.
    """
    for above, below in reversed(list(pairwise(programs))):
        trials = mixes(below.faces[-1].direction, certificate, above.columns.largest_score)
        if (lifted := next((mix for mix in trials if isinstance(above.finding(mix), np.ndarray)), None)) is None:
            return False
        certificate = lifted
    return True


def _diagnosis(run: TreeRun, spared: Mask) -> Program | Floats | None:
    """A refutation or a face that explains why Newton's method faltered."""
    program = run.point.oracle.program
    among = program.targets.hard & ~spared
    findings = (program.finding(program.targets.admissible(guess * among)) for guess in _guesses(run))
    return next((found for found in findings if found is not None), None)


def _guesses(run: TreeRun) -> Iterator[Floats]:
    """The cheapest first."""
    program, step = run.point.oracle.program, run.last_step * run.point.oracle.program.targets.hard
    targets = program.targets
    if run.ending == Ending.DRIFTING:
        leaving = program.highest(step)[1] > settings.LEAVING
        yield from _flat_parts(program.without(leaving), step)
    yield run.point.multipliers
    yield step
    # Targets that break a linear identity, as margins do that disagree on what they share.
    start = TreeOracle(program).at(np.zeros(len(step)))
    gaps = np.where(targets.is_interval, 0.0, targets.low - start.means) * targets.hard
    squares = program.columns.squares(start.beliefs.marginals)
    yield from _flat_parts(program, gaps / np.where(squares > 0, squares, 1.0), start.beliefs)

    from maxent_cli.backends.elimination.linear import Polytope

    if Polytope.is_affordable(program):
        polytope = Polytope(program)
        if (widening := polytope.widening(targets)) and widening[0] > 0:
            yield widening[1]
        if (direction := polytope.tightest_direction()) is not None:
            yield direction


def _flat_parts(program: Program, vector: Floats, beliefs: Beliefs | None = None) -> Iterator[Floats]:
    """The part that gives every outcome of the program the same score: at first in its largest columns alone."""
    beliefs = beliefs or Beliefs(program.stages, np.zeros(program.stages.cell_count), program.live)
    hessian, targets = TreeOracle(program).hessian(beliefs, program.targets), program.targets
    flat = hessian.flat_part(targets.hard & (~targets.is_interval | (vector != 0)), vector)
    size = np.abs(flat) * program.columns.sizes
    for share in settings.SHARES_KEPT if size.any() else ():
        kept = size > share * size.max()
        part = hessian.flat_part(kept, flat * kept)
        yield part * (np.abs(part) * program.columns.sizes > settings.LEVEL * size.max())
