"""Improved iterative scaling (Della Pietra, Della Pietra and Lafferty), for exact targets.

Each step moves every multiplier by the δ that solves Σ p g exp(δ g#) = target, where the features g are at least 0
and g# is their sum. That minimises a bound on the dual, so no step overshoots; but there may be very many.
"""

from itertools import count

import numpy as np

from maxent_cli.backends.enumeration.oracle import OutcomeOracle, OutcomePoint, OutcomeRun, hessian_of
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.backends.enumeration.verifier import violations
from maxent_cli.diagnostics import invalid
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Endless
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.loop import Run
from maxent_cli.solver.newton.stopping import TOLERANCE_SHARE, Ending
from maxent_cli.solver.roots import increasing_root


def scale(program: Program, point: OutcomePoint, tolerance: float) -> OutcomeRun:
    step = np.zeros(program.features.count)
    if not len(step):
        return Run(Ending.CONVERGED, point, step, None, 0)
    bound = _Bound(program)
    for iteration in count():
        if iteration % settings.SCALING_STEPS_A_CHECK == 0:
            worst = violations(program, point.multipliers, point.state.p, tolerance).max()
            if worst <= TOLERANCE_SHARE:
                return Run(Ending.CONVERGED, point, step, hessian_of(program, point.state.curvature), iteration)
            if np.isnan(worst) or iteration * bound.work > settings.SCALING_WORK:
                break
        step = bound.best_step(point.state.p)
        point = OutcomeOracle(program).at(point.multipliers + step)
    return Run(Ending.STALLED, point, step, None, iteration)


class _Bound:
    """Works on g = (f − least) / range, which lies in 0..1 whatever the feature's sign, shift or units."""

    def __init__(self, program: Program) -> None:
        self._features, self._targets = program.features, program.targets.low
        self._least, greatest = self._features.extremes(program.region.movable)
        self._per_range = 1 / np.where(greatest > self._least, greatest - self._least, np.inf)
        sums = self._features.scores(self._per_range) - self._least @ self._per_range
        levels = np.unique(
            sums[program.region.movable & (sums > settings.LEAST_SCALING_LEVEL)].round(settings.SCALING_LEVEL_DECIMALS)
        )
        if len(levels) > settings.MOST_SCALING_LEVELS:
            levels = np.linspace(levels[0], levels[-1], settings.MOST_SCALING_LEVELS)
        self._levels = levels if len(levels) else np.ones(1)
        # An outcome between two levels of g# is shared between them. As exp is convex, the bound still holds.
        self._memberships = [np.interp(sums, self._levels, unit) for unit in np.eye(len(self._levels))]
        self.work = program.pass_work * (len(self._levels) + 1)

    def best_step(self, p: Floats) -> Floats:
        weights = [p * membership for membership in self._memberships]
        moments = np.array([self._features.moments(own) for own in weights])
        masses = np.maximum(moments - np.outer([own.sum() for own in weights], self._least), 0) * self._per_range
        means = masses.sum(axis=0)
        live = means > 0
        shortfall = ((self._targets - moments.sum(axis=0)) * self._per_range)[live] / means[live]
        step = np.zeros(len(means))
        step[live] = self._root(
            masses[:, live] / means[live], np.log1p(np.maximum(shortfall, settings.LEAST_SCALING_RATIO - 1))
        )
        return step * self._per_range

    def _root(self, shares: Floats, wanted: Floats) -> Floats:
        """δ with log Σ share × exp(δ × level) = wanted."""
        levels, longest = self._levels, settings.LONGEST_SCALING_RISE / self._levels[-1]

        def excess(root: Floats, _: Mask) -> tuple[Floats, Floats]:
            growth = shares * np.expm1(np.outer(levels, root))
            total = growth.sum(axis=0)
            return np.log1p(total) - wanted, levels @ (shares + growth) / (1 + total)

        guess = np.clip(wanted / (levels @ shares), -longest, longest)
        return increasing_root(excess, guess, -longest, longest, unit=0.0, accuracy=settings.SCALING_ROOT_ACCURACY)


def refuse_unless_scalable(model: Model) -> None:
    constraints, position = model.constraints, model.support.position
    low, high, sigma = constraints.ends
    if isinstance(model.support, Endless):
        what = "a continuous or endless support"
    elif model.statistics != "boltzmann":
        what = "quantum statistics"
    elif model.ratio_limits:
        what, position = "`weight_ratio`", model.ratio_limits.position
    elif len(inexact := constraints.row_of_column[(low != high) | (sigma > 0)]):
        row = int(inexact[0])
        what = "`regularize`" if constraints.penalised[row] else f"`{constraints.names[row]}`, which is not exact"
        position = constraints.position(row)
    else:
        return
    hint = "scaling is for exact constraints on a finite support; `--method newton`, the default, takes them all"
    raise invalid("unsupported", f"`--method scaling` does not go with {what}", position, hint)
