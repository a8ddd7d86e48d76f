"""Newton's method on the dual."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.curvature import Curvature, Gram, curvature_of
from maxent_cli.solver.direction import newton_step
from maxent_cli.solver.entropy import State
from maxent_cli.solver.line_search import Point, advance
from maxent_cli.solver.program import Program
from maxent_cli.solver.verifier import allowance

_PATIENCE = 60
_MOST_ITERATIONS = 1500
_LONGEST_DRIFT = 800
_FAR_TAIL = 1e-200
# A step that changes no log p by more than this leaves the curvature as good as new.
_UNCHANGED = 1e-3
# Past this many matrix cells, stop at the tolerance rather than polish to the last digit.
_LARGE = 2_000_000


class Ending(Enum):
    # Met the tolerance with a step that changed no outcome by much, which shows that λ is finite.
    CONVERGED = auto()
    # The steps keep driving some outcomes to their limits, as they do on a boundary.
    DRIFTING = auto()
    # The dual has fallen below what any distribution could give.
    UNBOUNDED = auto()
    STALLED = auto()


@dataclass(frozen=True)
class Run:
    ending: Ending
    point: Point
    last_step: Floats
    curvature: Curvature | None
    iterations: int


def minimise(program: Program, point: Point, tolerance: float, *, patient: bool = False) -> Run:
    """`patient` carries on through drifting, for when a boundary has been ruled out."""
    features, targets = program.features, program.targets
    step = np.zeros(features.count)
    if not features.count:
        return Run(Ending.CONVERGED, point, step, None, 0)
    progress = _Progress(program, tolerance, patient)
    moments = program.means(point.state.p)
    curvature = curvature_of(program, point.state.curvature)
    pull = (targets.aims(point.multipliers, moments) - moments) / curvature.scale
    for iteration in range(1, 1 + (_MOST_ITERATIONS if patient else _PATIENCE)):
        accuracy = min(max(float(pull @ pull) ** 0.25, 0.03 / progress.error, 1e-4), 0.3)
        step = newton_step(point.multipliers, progress.without_noise(point, moments), targets, curvature, accuracy)
        change = features.scores(step)
        centred = program.region.centred(change, point.state.curvature)
        progress.note_step(point.state, centred)
        moved = advance(program, point, step, change, centred) if np.isfinite(progress.size) else None
        if moved is None:
            return Run(Ending.STALLED, point, step, curvature, iteration - 1)
        new_moments = program.means(moved.state.p)
        new_pull = (targets.aims(moved.multipliers, new_moments) - new_moments) / curvature.scale
        if ending := progress.ending(moved, new_moments, float(np.abs(new_pull).max())):
            return Run(ending, moved, step, curvature, iteration)
        is_closing_in = progress.size < 0.5 and np.abs(new_pull).max() < 0.3 * np.abs(pull).max()
        if progress.is_large and is_closing_in and isinstance(curvature, Gram):
            curvature.learn(moved.multipliers - point.multipliers, new_moments - moments)
        elif not (
            is_closing_in and progress.swing < _UNCHANGED and targets.are_points and program.region.lower is None
        ):
            curvature = curvature_of(program, moved.state.curvature)
        point, moments, pull = moved, new_moments, new_pull
    return Run(Ending.STALLED, point, step, curvature, iteration)


class _Progress:
    """Watches the steps and the residuals, and says when to stop."""

    def __init__(self, program: Program, tolerance: float, patient: bool) -> None:
        self._program, self._tolerance, self._patient = program, tolerance, patient
        self.is_large = program.features.size * program.features.count > _LARGE
        # What the last step does to log p: its root mean square, and its largest.
        self.size = self.swing = self.error = np.inf
        self._best_error, self._idle, self._drifts = np.inf, 0, 0
        self._deviations: Floats | None = None

    def note_step(self, state: State, centred: Floats) -> None:
        effect = self._program.entropy.effect(state, centred)
        self.size = float(np.sqrt(state.curvature * centred @ effect))
        self.swing = float(np.abs(effect).max(where=state.curvature > (0 if self._patient else _FAR_TAIL), initial=0))

    def ending(self, point: Point, moments: Floats, pull: float) -> Ending | None:
        size, is_swinging = self.size, self.swing >= 0.5
        if size > 1e-3 and _is_unbounded(self._program, point):
            return Ending.UNBOUNDED
        error = self._error(point, moments) if pull <= 1e3 * self._tolerance or size < 1e-7 else np.inf
        self.error = error if error > 1 else np.inf
        self._idle = self._idle + 1 if size < 1e-7 and error >= self._best_error * 0.7 else 0
        self._best_error = min(self._best_error, error)
        is_polished = self._idle or (size < 1e-5 and (self.is_large or error < 1e-4))
        if error <= 1 and is_polished and (self._patient or not is_swinging):
            return Ending.CONVERGED
        self._drifts = self._drifts + 1 if is_swinging and size < 1e-4 else 0
        if self._patient:
            # A rare condition's outcomes may have hundreds of such steps to go.
            return Ending.STALLED if self._idle > (_LONGEST_DRIFT if is_swinging else 15) else None
        return Ending.DRIFTING if self._drifts >= 2 else Ending.STALLED if self._idle > 5 else None

    def without_noise(self, point: Point, moments: Floats) -> Floats:
        """In a large sum, a miss far inside the tolerance is rounding. Chasing it would keep upsetting rare cells."""
        if not self.is_large or self._deviations is None:
            return moments
        aims = self._program.targets.aims(point.multipliers, moments)
        return np.where(np.abs(moments - aims) < 0.01 * self._tolerance * self._deviations, aims, moments)

    def _error(self, point: Point, moments: Floats) -> float:
        """The worst residual, as a multiple of half of what the tolerance allows."""
        aims = self._program.targets.aims(point.multipliers, moments)
        if self._deviations is None or self.swing > 0.01 or not self.is_large:  # they cost a pass
            self._deviations = self._program.features.deviations(point.state.p, aims)
        return 2 * float((np.abs(moments - aims) / allowance(aims, self._deviations, self._tolerance)).max())


def _is_unbounded(program: Program, point: Point) -> bool:
    """Whether λ asks for a higher mean score than any distribution has."""
    multipliers = point.multipliers
    demanded = multipliers @ program.targets.ends(multipliers)
    if multipliers[~program.targets.hard].any() or not demanded > point.state.p @ point.scores:
        return False
    return bool(demanded - program.region.highest(point.scores) > 1e-9 * (1 + abs(demanded)))
