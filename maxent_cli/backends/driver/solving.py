"""From a problem to a verdict: a verified optimum, a checked certificate, or neither.

Newton's method comes first. Only if it falters is there a search for a face or a refutation, from the cheapest source
of directions to the dearest: each column's own range, the run's drift, and a linear program.

A *rare* event is one whose probability is below `RARE_EVENT`, so that a run takes its outcomes for ones that are
leaving. A face may therefore be wrong, and until a verdict passes its check the search goes down this ladder:

1. The targets as typed, on every face that a run drifts towards.
2. With the faces that no rare event had a part in, and others only once the rare events have met their targets.
3. The same, from no face at all.
4. With the targets of a clash that could not be proved widened by their radii.

On each rung, a run that the audit rejects gets the further `_attempts`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from functools import cache
from itertools import chain, takewhile
from typing import Any, Final, Generic

import numpy as np

from maxent_cli.backends.answer import Optimum
from maxent_cli.backends.driver.certificates import (
    LEVEL_SCORES,
    Certificate,
    Face,
    exposed_face,
    lifted,
    on_faces,
    refutes,
)
from maxent_cli.backends.driver.drift import drifts, may_hide_a_face
from maxent_cli.backends.driver.faces import (
    MOST_TO_THIN,
    RARE_EVENT,
    Faces,
    at_their_ends,
    fewest,
    is_sure,
    plain_refutation,
    rare_targets,
    starvation,
)
from maxent_cli.backends.driver.problem import Audit, Problem, Undecidable
from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.newton.loop import Run
from maxent_cli.solver.newton.oracle import P, Point
from maxent_cli.solver.newton.stopping import Ending
from maxent_cli.solver.targets import Targets, allowance
from maxent_cli.solver.trace import NO_TRACE, Trace

# Each face removes a dimension, and nearly all problems need one or two. This only guards against a cycle.
_MOST_FACES: Final = 200
# Each σ on the path to a small one is this share of the last. λ grows by its inverse square, in about four steps.
_SIGMA_SHRINKAGE: Final = 0.1
# The last resort is such a path for the hard targets too, down to this share of their sizes: about √ε, past which σ² is
# lost in the covariance's rounding.
_LEAST_SIGMA: Final = 5e-9
# That takes dozens of steps, so it is tried only if `Problem.work` is below this, about a millisecond a pass.
_AFRESH_UP_TO: Final = 1e6
# About what a linear program costs.
_PASSES_A_PROGRAM: Final = 300

# A smaller face, or a direction that refutes the problem on the present one.
Finding = Face[Problem[P]] | Floats | None


@frozen
class Verified(Optimum, Generic[P]):
    """An optimum that the back end's audit has confirmed, with the problem on its faces and the point there."""

    problem: Problem[P]
    point: P

    @property
    def optimum(self) -> Optimum:
        """The optimum without the problem and the point, which an answer need not keep."""
        return Optimum(self.multipliers, self.directions, self.dependent, self.iterations)


@entity
class Undecided(Generic[P]):
    """Where the search ended without a verdict. `misses` holds each column's residual over what is allowed."""

    point: P
    misses: Floats
    iterations: int


class _Strategy(Enum):
    """How ready the search is to take a face. One that was found by iterating can take a rare event for none."""

    # As soon as Newton's method drifts towards it.
    EAGER = auto()
    # Only once the rare events have met their targets, unless a target is exactly at the end of its range.
    PATIENT = auto()


def solve(
    problem: Problem[P], tolerance: float, start: Floats | None = None, trace: Trace = NO_TRACE
) -> Verified[P] | Certificate | Undecided[P]:
    """The verdict on a problem. `start` holds multipliers to begin from, if they are better than 0."""
    return _Search(problem, tolerance, start, trace).verdict()


def verifies(problem: Problem[P], directions: Sequence[Floats], point: P, tolerance: float) -> bool:
    """Whether a point is optimal on the faces of these directions, by the problem's own independent sums.

    A mean may miss by its radius. One that is only a worst case counts for nothing, unless the caller has shrunk it to
    what it is under this very distribution.
    """
    if not np.isfinite(point.multipliers).all() or (audit := problem.audit(directions, point)) is None:
        return False
    targets = problem.targets
    for direction in directions:
        targets = targets.tightened(direction)
    # These sums round differently from the solver's, which shows at the tightest tolerances.
    return bool((_excess(targets, point.multipliers, audit, tolerance + ROUNDING) <= 1).all())


def misses(targets: Targets, point: Point, tolerance: float) -> Floats:
    """Each residual over what is allowed, by the solver's own sums: a guide, and never a verdict."""
    deviations = point.deviations(targets.effective(point.multipliers, point.means))
    return _excess(targets, point.multipliers, Audit(point.means, deviations), tolerance)


def _excess(targets: Targets, multipliers: Floats, sums: Audit, tolerance: float) -> Floats:
    """|mean − t| / (tolerance × deviation + rounding of t + radius). A λ of the wrong sign picks the wrong end t."""
    effective = targets.effective(multipliers, sums.means)
    allowed = allowance(targets.sizes(multipliers, effective), sums.deviations, tolerance)
    return np.abs(sums.means - effective) / (allowed + sums.rounding + targets.radius_for(0.0))


def continuation(
    stages: Iterable[Problem[P]], tolerance: float, trace: Trace = NO_TRACE, growth: float = 1.0
) -> Iterator[Run[P]]:
    """A run on each of some ever harder problems, from the last one's multipliers times `growth`."""
    multipliers = None
    for stage in stages:
        start = np.zeros(len(stage.targets.low)) if multipliers is None else growth * multipliers
        run = stage.descend(stage.targets, stage.at(start), tolerance, trace, is_interior=False)
        multipliers = run.point.multipliers
        yield run


class _Search(Generic[P]):
    """One call of `solve`. It counts the steps of all its runs, and keeps the last, where an `Undecided` ends."""

    def __init__(self, whole: Problem[P], tolerance: float, start: Floats | None, trace: Trace) -> None:
        self._whole, self._tolerance, self._start, self._trace = whole, tolerance, start, trace
        self._iterations = 0
        self._last: Run[P] | None = None

    def verdict(self) -> Verified[P] | Certificate | Undecided[P]:
        """The first checked verdict on the ladder, which ends because a widened target has no radius left."""
        whole, problem, strategy = self._whole, self._whole, _Strategy.EAGER
        kept: Faces[P] = ()
        while True:
            faces, found = self._reduced(problem, kept, strategy)
            verdict = (
                self._answer(faces, found, strategy) if isinstance(found, Run) else self._certificate(faces, found)
            )
            if verdict:
                return verdict
            if faces and strategy == _Strategy.EAGER:  # down to rung 2
                self._trace.phase("that boundary may be only rounding: going back")
                strategy, kept = _Strategy.PATIENT, tuple(takewhile(_is_of_common_events, faces[:-1]))
            elif kept:  # rung 3
                self._trace.phase("so may those before it")
                kept = ()
            elif not isinstance(found, Run) and (blamed := _needed_in(problem, faces, found)).any():  # rung 4
                self._trace.phase("that clash may be only rounding: targets are let off their last digit")
                problem = problem.with_targets(problem.targets.widened(blamed))
            else:
                break
        point = self._last.point if self._last else whole.at(np.zeros(len(whole.targets.low)))
        return Undecided(point, misses(whole.targets, point, self._tolerance), self._iterations)

    def _reduced(self, problem: Problem[P], kept: Faces[P], strategy: _Strategy) -> tuple[Faces[P], Run[P] | Floats]:
        """The faces that the problem seems to lie in, from those `kept` on; and on the last a run or a refutation."""
        faces, problem = list(kept), kept[-1].problem if kept else problem
        while True:
            if (found := _plain_finding(problem, strategy)) is None:
                run, found = self._explored(problem, strategy)
                if found is None or len(faces) > _MOST_FACES:
                    return faces, run
            if not isinstance(found, Face):
                return faces, found
            faces.append(found)
            problem = found.problem
            self._trace.phase("a boundary: some outcomes are held at their limits")

    def _explored(self, problem: Problem[P], strategy: _Strategy) -> tuple[Run[P], Finding[P]]:
        """Newton's method on the problem, and the face or refutation that it comes upon."""
        start, self._start = self._start, None  # it was for the whole problem, so only the first run has it
        run = self._run(problem, problem.first_point(start))
        is_patient, is_converged = strategy == _Strategy.PATIENT, run.ending == Ending.CONVERGED
        if is_converged and not may_hide_a_face(problem, run):
            return run, None
        found = _diagnosis(problem, run, strategy)
        if is_converged and isinstance(found, Face) and not is_sure(found, with_worst_cases=True):
            found = None  # the targets are only very near it, and the run has met them as they are
        if found is not None or (is_converged and not is_patient):
            return run, found
        run = self._carried_on(problem, run)
        if (refutation := _runaway(problem, run)) is not None:
            return run, refutation
        has_rare_events = is_patient or bool(rare_targets(problem).any())
        guesses = (each for among in _suspects(problem) for each in drifts(problem, run, among, has_rare_events))
        faces = filter(None, (exposed_face(problem, guess) for guess in guesses))
        if is_patient:  # a column that has no part in a face would be held at its end, which may rule a rare event out
            faces = filter(is_sure, (fewest(problem, [face])[0] for face in faces))
        return run, next(faces, None)

    def _run(self, problem: Problem[P], point: P, targets: Targets | None = None, is_interior: bool = False) -> Run[P]:
        self._last = problem.descend(targets or problem.targets, point, self._tolerance, self._trace, is_interior)
        self._iterations += self._last.iterations
        return self._last

    def _carried_on(self, problem: Problem[P], run: Run[P]) -> Run[P]:
        """A run to the end, after a first run that faltered for no reason that could be found."""
        if run.ending == Ending.STALLED and problem.targets.is_noisy:
            return self._by_way_of_noise(problem, problem.targets.sigma, run.point)
        self._trace.phase("no boundary or conflict found: going on")
        return self._run(problem, run.point, is_interior=True)

    def _by_way_of_noise(self, problem: Problem[P], least: Floats, point: P) -> Run[P]:
        """A run at the end of a path of shrinking σ, down to `least`; or from `point`, if there is no room for one.

        From afar, the dual looks piecewise linear near a boundary, and where noisy targets cannot be met. Each σ gives
        a warm start for the next, as a barrier's weight does.
        """

        def stages() -> Iterator[Problem[P]]:
            sigma = problem.sizes * (least > 0)
            while ((sigma := sigma * _SIGMA_SHRINKAGE) > least).any():
                self._trace.phase("the targets are far off: a larger σ first")
                yield problem.with_targets(replace(problem.targets, sigma=np.maximum(sigma, least)))

        for stage in continuation(stages(), self._tolerance, self._trace):
            self._iterations += stage.iterations
            point = problem.at(stage.point.multipliers)
        self._trace.phase("the targets as stated")
        return self._run(problem, point, is_interior=True)

    def _certificate(self, faces: Faces[P], refutation: Floats) -> Certificate | None:
        """A refutation of the whole problem as typed, from one on the last of these faces."""
        for face in reversed(faces):
            found = lifted(face.outer, face.direction, refutation)
            if found is None:
                with suppress(Undecidable):
                    found = face.outer.linear().clash()
            if found is None:
                return None
            refutation = found
        return Certificate((refutation,)) if refutes(self._whole, refutation) else None

    def _answer(self, faces: Faces[P], run: Run[P], strategy: _Strategy) -> Verified[P] | Certificate | None:
        """The verdict, if the run or a mended one is optimal on these faces."""
        whole, problem = self._whole, faces[-1].problem if faces else self._whole
        if faces := fewest(whole, faces):
            were_intervals, problem = problem.targets.is_interval, faces[-1].problem
            if (problem.targets.is_interval > were_intervals).any():
                # An interval that no longer forces the face needs a multiplier of the right sign.
                run = self._run(problem, problem.first_point(None))
                run = run if run.ending == Ending.CONVERGED else self._carried_on(problem, run)
        directions, targets = tuple(face.direction for face in faces), problem.targets
        for attempt, typed in self._attempts(problem, run):
            point = problem.with_tails_fitted(attempt.point, self._tolerance)
            if verifies(typed, directions, point, self._tolerance):
                break
        else:
            return None
        if (starved := problem.starved()).any():
            return None if _may_hide_a_rare_event(whole, faces, strategy) else starvation(faces, starved)
        self._trace.close(point, targets)
        dependent = problem.dependent(attempt, targets.binding(point.multipliers, directions))
        return Verified(point.multipliers, directions, dependent, self._iterations, problem, point)

    def _attempts(self, problem: Problem[P], run: Run[P]) -> Iterator[tuple[Run[P], Problem[P]]]:
        """Runs to verify, each with more effort than the last, and the whole problem to verify it on."""
        whole = self._whole
        yield run, whole
        self._trace.phase("scores recomputed: added up along a wild path, they may have strayed from λ·f")
        yield (run := self._run(problem, problem.at(run.point.multipliers), is_interior=True)), whole
        self._trace.phase("dependent targets may disagree: they are let off their last digit")
        targets = replace(problem.targets, radius=_radii_at(whole, problem, run.point), is_worst_case=False)
        run = self._run(problem, run.point, targets.widened(targets.hard), is_interior=True)
        # The run may have met them by making a condition rarer, so the radii are taken again where it ended.
        radii = _radii_at(whole, problem, run.point)
        yield run, whole.with_targets(replace(whole.targets, radius=radii, is_worst_case=False))
        if problem.work <= _AFRESH_UP_TO:
            least = np.maximum(problem.targets.sigma, _LEAST_SIGMA * problem.sizes)
            yield self._by_way_of_noise(problem, least, run.point), whole


def _radii_at(whole: Problem[P], problem: Problem[P], point: P) -> Floats:
    """The radii under one distribution. A worst case shrinks with its column's spread, or its condition's chance."""
    targets, deviations, chances = whole.targets, point.deviations(point.means), problem.chances(point)
    by_spread = np.fmin(targets.radius * deviations / whole.sizes, targets.radius_for(deviations))
    return np.maximum(targets.radius_for(0.0), np.where(chances > 0, targets.radius * chances, by_spread))


def _plain_finding(problem: Problem[P], strategy: _Strategy) -> Finding[P]:
    """What the back end suggests, or each column's own range shows, before any run."""
    for guess in problem.suggestions():
        if refutes(problem, guess):
            return guess
        if face := exposed_face(problem, guess):
            return face
    if (refutation := plain_refutation(problem)) is not None:
        return refutation
    if refutes(problem, forcing := at_their_ends(problem)):
        return forcing
    exact = exposed_face(problem, at_their_ends(problem, exactly=True))
    return exact if exact or strategy == _Strategy.PATIENT else exposed_face(problem, forcing)


def _runaway(problem: Problem[P], run: Run[P]) -> Floats | None:
    """A run's last multipliers or its last step, if that refutes the problem."""
    targets = problem.targets
    for guess in (run.point.multipliers, run.last_step) if run.ending != Ending.CONVERGED else ():
        if refutes(problem, guess := targets.admissible(guess * targets.hard)):
            return guess
    return None


def _diagnosis(problem: Problem[P], run: Run[P], strategy: _Strategy) -> Finding[P]:
    """The refutation or, for an eager search, the face that explains why a first run faltered."""
    multipliers = run.point.multipliers
    if (refutation := _runaway(problem, run)) is not None:
        return refutation
    if strategy == _Strategy.PATIENT:
        return None
    if run.ending == Ending.SEPARATED and (face := exposed_face(problem, multipliers)):
        return face
    linear = cache(lambda: problem.linear_near(run.point))
    # A guess from the drift takes several decompositions, which among many columns cost more than a program.
    if run.ending == Ending.STALLED and len(multipliers) ** 3 > _PASSES_A_PROGRAM * problem.work:
        with suppress(Undecidable):
            if (refutation := linear().clash()) is not None:
                return refutation
    for among in _suspects(problem):
        for guess in chain(drifts(problem, run, among, has_rare_events=False), problem.guesses(run, among)):
            if face := exposed_face(problem, guess):
                return face
            if refutes(problem, guess):
                return guess
        with suppress(Undecidable):
            if (refutation := linear().clash()) is not None:
                return refutation
            # A miss that is too small for the linear program to see may still be more than rounding.
            if refutes(problem, guess := linear().tightest_direction(among)):
                return guess
            if face := exposed_face(problem, guess):
                return face
    return None


def _suspects(problem: Problem[Any]) -> list[Mask]:
    """The columns in which to seek a face. A rare event hides a true one, and any face without it is a face with it."""
    common = ~rare_targets(problem)
    return [common] if common.all() else [common, np.ones(len(common), bool)]


def _may_hide_a_rare_event(whole: Problem[P], faces: Faces[P], strategy: _Strategy) -> bool:
    """Whether a target shows an event so rare that these faces may have taken it for none.

    An eager face may do so with any rare event. A patient one can only if it mixes columns, in their last digits.
    """
    is_eager = strategy == _Strategy.EAGER
    may_hide = any(is_eager or np.count_nonzero(face.direction) > 1 for face in faces)
    is_off_its_end = whole.targets.hard & (at_their_ends(whole, exactly=is_eager) == 0)
    return may_hide and bool((rare_targets(whole, RARE_EVENT if is_eager else LEVEL_SCORES) & is_off_its_end).any())


def _is_of_common_events(face: Face[Problem[P]]) -> bool:
    """Whether no rare event has a part in forcing the face."""
    return not face.direction[rare_targets(face.outer)].any()


def _needed_in(whole: Problem[P], faces: Faces[P], refutation: Floats) -> Mask:
    """The columns to widen after a refutation on some faces: those with a radius that it cannot do without.

    The others stay as typed, so that an unrelated P(a) = 1 still leaves exactly nothing.
    """
    needed = np.any([refutation, *(face.direction for face in faces)], axis=0)
    for column in np.flatnonzero(needed & (refutation == 0))[:MOST_TO_THIN]:
        needed[column] = False
        needed[column] = not refutes(on_faces(whole, (face.direction * needed for face in faces)), refutation)
    return np.asarray(needed & (whole.targets.radius_for(0.0) > 0))
