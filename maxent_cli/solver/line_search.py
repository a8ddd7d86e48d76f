"""How far to go along a Newton step. Scores are linear in λ, so no trial touches the feature matrix."""

from dataclasses import dataclass

import numpy as np

from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.entropy import State
from maxent_cli.solver.program import Program

_TRIALS = 70
# Over so small a change in log p the quadratic model holds, and a test of it would measure only rounding.
_SURELY_QUADRATIC = 1e-4


@dataclass(frozen=True)
class Point:
    multipliers: Floats
    # Added up step by step rather than recomputed, so that later steps correct the rounding of earlier ones.
    scores: Floats
    state: State


def point_at(program: Program, multipliers: Floats) -> Point:
    scores = program.features.scores(multipliers) if multipliers.any() else np.zeros(program.features.size)
    return Point(multipliers, scores, program.entropy.at(scores))


def dual_value(program: Program, point: Point) -> float:
    return point.state.value + program.targets.penalty(point.multipliers)


def advance(program: Program, start: Point, step: Floats, change: Floats, centred: Floats) -> Point | None:
    """A point that meets the Wolfe conditions, by bisection. `change` is the step's effect on the scores."""
    targets = program.targets

    def slope(point: Point, side: float) -> float:
        """One-sided, since an interval's multiplier may sit on its corner."""
        ends = targets.ends(np.where(point.multipliers == 0, side * step, point.multipliers))
        return float(point.state.p @ change + step @ (targets.variance * point.multipliers - ends * (step != 0)))

    first_value = dual_value(program, start)
    first_slope = min(slope(start, 1), 0.0)
    noise = 1e-14 * (
        1
        + abs(first_value)
        + abs(start.state.value)
        + np.abs(start.multipliers) @ np.abs(targets.ends(start.multipliers))
    )
    short, long = 0.0, np.inf
    length = min(1.0, program.entropy.longest_step(start.scores, start.state, centred))
    accepted = None
    for _ in range(_TRIALS):
        scores = start.scores + length * change
        trial = Point(start.multipliers + length * step, scores, program.entropy.at(scores, start.state))
        rise = dual_value(program, trial) - first_value
        if abs(rise) <= noise and np.abs(program.entropy.effect(start.state, centred)).max() < _SURELY_QUADRATIC:
            overshot = False
        elif abs(rise) <= noise:
            # The value no longer resolves progress, but the slope still shows an overshoot.
            overshot = slope(trial, -1) > -first_slope + 1e-13 * float(trial.state.p @ np.abs(change))
        else:
            overshot = not rise <= 1e-4 * length * first_slope
        if overshot:
            long = length
        elif length < 1 and slope(trial, -1) < 0.9 * first_slope:
            short, accepted = length, trial
        else:
            return trial
        length = min(1.0, 2 * length) if long == np.inf else (short + long) / 2
    return accepted
