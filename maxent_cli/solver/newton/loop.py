"""Damped, inexact Newton's method on the dual A(λ) + ψ(λ)."""

from typing import Generic

import numpy as np

from maxent_cli.records import frozen
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.damping import Damping
from maxent_cli.solver.newton.hessian import GramHessian, Hessian
from maxent_cli.solver.newton.line_search import wolfe_search
from maxent_cli.solver.newton.oracle import Oracle, P, dual_gradient
from maxent_cli.solver.newton.stopping import Ending, StoppingRule
from maxent_cli.solver.targets import Targets
from maxent_cli.solver.trace import NO_TRACE, Trace


@frozen
class Run(Generic[P]):
    ending: Ending
    point: P
    last_step: Floats
    hessian: Hessian | None
    iterations: int


def minimise(
    oracle: Oracle[P], targets: Targets, point: P, tolerance: float, trace: Trace = NO_TRACE, is_interior: bool = False
) -> Run[P]:
    """`is_interior` says that a boundary has been ruled out, so the run carries on through what looks like one."""
    trace.record(point, targets)
    step = np.zeros(len(point.multipliers))
    if not len(step):
        return Run(Ending.CONVERGED, point, step, None, 0)
    is_large = oracle.pass_cost > settings.LARGE_PASS
    stopping = StoppingRule(
        targets, tolerance, is_interior=is_interior, is_large=is_large, may_separate=oracle.may_separate
    )
    hessian = point.hessian(targets)
    gradient = dual_gradient(point, targets) / hessian.scale
    damping = Damping()
    for iteration in range(1, 1 + (settings.INTERIOR_RUN_STEPS if is_interior else settings.FIRST_RUN_STEPS)):
        forcing = _forcing_term(gradient, stopping.shortfall)
        means = point.means if hessian.needs_raw_gradient else stopping.means_without_noise(point)
        step = hessian.newton_step(point.multipliers, means, targets, forcing, damping)

        line = point.along(step)
        found = wolfe_search(line, point, step, targets) if np.isfinite(line.decrement) else None
        if found is None:
            return Run(Ending.STALLED, point, step, hessian, iteration - 1)
        before, gradient_before, (length, point) = point, gradient, found
        trace.record(point, targets, length)

        gradient = dual_gradient(point, targets) / hessian.scale
        largest_change = line.largest_change(0 if is_interior else settings.FAR_TAIL)
        # A first run judges the whole step, which shows a boundary. After that, what counts is progress.
        decrement = line.decrement * (length if is_interior else 1)
        if ending := stopping.ending(point, float(np.abs(gradient).max()), decrement, largest_change):
            return Run(ending, point, step, hessian, iteration)

        is_local = not oracle.has_free_hessian and _is_local(line.decrement, gradient, gradient_before)
        is_fresh = largest_change < settings.STALE_HESSIAN_CHANGE and targets.are_points and oracle.is_smooth
        if is_local and is_large and isinstance(hessian, GramHessian):
            hessian.bfgs_update(point.multipliers - before.multipliers, point.means - before.means)
        elif not (is_local and is_fresh):
            hessian = point.hessian(targets)
    return Run(Ending.STALLED, point, step, hessian, iteration)


def _forcing_term(gradient: Floats, shortfall: float) -> float:
    """The relative residual to which an iterative solver need find the step."""
    wanted = max(float(gradient @ gradient) ** 0.25, settings.FINAL_FORCING / shortfall, settings.LEAST_FORCING)
    return min(wanted, settings.MOST_FORCING)


def _is_local(decrement: float, gradient: Floats, before: Floats) -> bool:
    has_contracted = np.abs(gradient).max() < settings.LOCAL_CONTRACTION * np.abs(before).max()
    return bool(decrement < settings.LOCAL_DECREMENT and has_contracted)
