"""Newton's method on the dual."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from maxent_cli.solver.arrays import ROUNDING, Floats
from maxent_cli.solver.curvature import Curvature, Gram, curvature_of
from maxent_cli.solver.direction import newton_step
from maxent_cli.solver.line_search import Point, advance
from maxent_cli.solver.program import Program

_PATIENCE = 60
_MOST_ITERATIONS = 1500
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
    features, targets, region = program.features, program.targets, program.region
    step = np.zeros(features.count)
    if not features.count:
        return Run(Ending.CONVERGED, point, step, None, 0)
    is_large = features.size * features.count > _LARGE
    gauge = _Gauge(program, tolerance)
    moments = features.moments(point.state.p)
    curvature: Curvature | None = None
    size, swing, idle, drifts, reusable = np.inf, np.inf, 0, 0, False
    best_error = previous_pull = np.inf
    for iteration in range(_MOST_ITERATIONS if patient else _PATIENCE):
        aims = targets.aims(point.multipliers, moments)
        if curvature is not None:
            pull = float(np.abs((aims - moments) / curvature.scale).max())
            error = gauge.error(point, moments, aims, swing) if pull <= 1e3 * tolerance or size < 1e-7 else np.inf
            idle = idle + 1 if size < 1e-7 and error >= best_error * 0.7 else 0
            best_error = min(best_error, error)
            if error <= 1 and (swing < 0.5 or patient) and (idle or (size < 1e-5 and (is_large or error < 1e-4))):
                return Run(Ending.CONVERGED, point, step, curvature, iteration)
            drifts = drifts + 1 if swing >= 0.5 and size < 1e-4 else 0
            if idle > (30 if patient else 5) or (drifts >= 2 and not patient):
                return Run(Ending.DRIFTING if drifts else Ending.STALLED, point, step, curvature, iteration)
            reusable, previous_pull = reusable and pull < 0.3 * previous_pull, pull
        if curvature is None or not reusable:
            curvature = curvature_of(program, point.state.curvature)
        accuracy = float(np.clip(np.sqrt(np.linalg.norm((aims - moments) / curvature.scale)), 1e-4, 0.3))
        step = newton_step(point.multipliers, moments, targets, curvature, accuracy)
        change = features.scores(step)
        centred = region.centred(change, point.state.curvature)
        size = float(np.sqrt(point.state.curvature * centred @ centred))
        swing = float(np.abs(centred).max(where=point.state.curvature > 1e-200, initial=0))
        moved = advance(program, point, step, change, centred) if np.isfinite(size) else None
        if moved is None:
            return Run(Ending.STALLED, point, step, curvature, iteration)
        new_moments = features.moments(moved.state.p)
        if reusable := is_large and isinstance(curvature, Gram) and size < 0.5:
            assert isinstance(curvature, Gram)
            curvature.learn(moved.multipliers - point.multipliers, new_moments - moments)
        point, moments = moved, new_moments
        if iteration and size > 1e-3 and _is_unbounded(program, point):
            return Run(Ending.UNBOUNDED, point, step, curvature, iteration + 1)
    return Run(Ending.STALLED, point, step, curvature, iteration + 1)


class _Gauge:
    """Residuals as a multiple of what the tolerance allows. Their yardstick costs a pass, so it is reused."""

    def __init__(self, program: Program, tolerance: float) -> None:
        self._features, self._tolerance = program.features, tolerance
        self._deviations: Floats | None = None

    def error(self, point: Point, moments: Floats, aims: Floats, swing: float) -> float:
        if self._deviations is None or swing > 0.01:
            self._deviations = self._features.deviations(point.state.p, aims)
        allowed = 0.5 * (self._tolerance * self._deviations + ROUNDING * np.abs(aims))
        residuals = np.abs(moments - aims)
        return float((residuals / allowed).max(where=residuals != 0, initial=0))


def _is_unbounded(program: Program, point: Point) -> bool:
    """Whether λ asks for a higher mean score than any distribution has."""
    multipliers = point.multipliers
    demanded = multipliers @ program.targets.ends(multipliers)
    if multipliers[~program.targets.hard].any() or not demanded > point.state.p @ point.scores:
        return False
    return bool(demanded - program.region.highest(point.scores) > 1e-9 * (1 + abs(demanded)))
