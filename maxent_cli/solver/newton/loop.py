"""Damped, inexact Newton's method on the dual A(λ) + ψ(λ)."""

from typing import Final, Generic

import numpy as np

from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.active_set import Damping
from maxent_cli.solver.newton.hessian import GramHessian, Hessian
from maxent_cli.solver.newton.line_search import wolfe_search
from maxent_cli.solver.newton.oracle import Oracle, P, dual_gradient
from maxent_cli.solver.newton.stopping import Ending, StoppingRule
from maxent_cli.solver.targets import Targets
from maxent_cli.solver.trace import NO_TRACE, Trace

# Interior problems take 5 to 20 steps. Past this many, it pays to look for a boundary or a conflict.
FIRST_RUN_STEPS: Final = 60
# Once those are ruled out: a probability of 1e-300 is approached by about one factor of e a step.
INTERIOR_RUN_STEPS: Final = 1500
# Past this many feature values in a pass, stop at the tolerance rather than polish to the last digit.
LARGE_PASS: Final = 500_000
# Until a boundary is ruled out, outcomes with less weight than this do not count as moving: they have underflowed.
FAR_TAIL: Final = 1e-200
# The forcing term is √‖gradient‖, which gives superlinear convergence, kept between these.
LEAST_FORCING: Final = 1e-4
MOST_FORCING: Final = 0.3
# The last step need only bring the error to this share of the allowance.
FINAL_FORCING: Final = 0.03
# The iteration is in its local phase when the decrement is below the first and the gradient shrinks by the second.
LOCAL_DECREMENT: Final = 0.5
LOCAL_CONTRACTION: Final = 0.3
# A step that changes no log p by more than this leaves the Hessian as good as new.
STALE_HESSIAN_CHANGE: Final = 1e-3


@frozen
class Run(Generic[P]):
    """Where and why a run ended. The Hessian is the one that gave the last step."""

    ending: Ending
    point: P
    last_step: Floats
    hessian: Hessian | None
    iterations: int


def minimise(
    oracle: Oracle[P], targets: Targets, point: P, tolerance: float, trace: Trace = NO_TRACE, is_interior: bool = False
) -> Run[P]:
    """Runs Newton's method from `point` until the stopping rule ends it.

    `is_interior` says that a boundary has been ruled out, so the run carries on through what looks like one.
    """
    trace.record(point, targets)
    step = np.zeros(len(point.multipliers))
    if not len(step):
        return Run(Ending.CONVERGED, point, step, None, 0)
    is_large = oracle.pass_cost > LARGE_PASS
    stopping = StoppingRule(
        targets, tolerance, is_interior=is_interior, is_large=is_large, may_separate=oracle.may_separate
    )
    hessian = point.hessian(targets)
    gradient = dual_gradient(point, targets) / hessian.scale
    damping = Damping()
    for iteration in range(1, 1 + (INTERIOR_RUN_STEPS if is_interior else FIRST_RUN_STEPS)):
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
        largest_change = line.largest_change(0 if is_interior else FAR_TAIL)
        # A first run judges the whole step, which shows a boundary. After that, what counts is progress.
        decrement = line.decrement * (length if is_interior else 1)
        if ending := stopping.ending(point, float(np.abs(gradient).max()), decrement, largest_change):
            return Run(ending, point, step, hessian, iteration)

        is_local = not oracle.has_free_hessian and _is_local(line.decrement, gradient, gradient_before)
        is_fresh = largest_change < STALE_HESSIAN_CHANGE and targets.are_points and oracle.is_smooth
        if is_local and is_large and isinstance(hessian, GramHessian):
            hessian.bfgs_update(point.multipliers - before.multipliers, point.means - before.means)
        elif not (is_local and is_fresh):
            hessian = point.hessian(targets)
    return Run(Ending.STALLED, point, step, hessian, iteration)


def _forcing_term(gradient: Floats, shortfall: float) -> float:
    """The relative residual to which an iterative solver need find the step."""
    wanted = max(float(gradient @ gradient) ** 0.25, FINAL_FORCING / shortfall, LEAST_FORCING)
    return min(wanted, MOST_FORCING)


def _is_local(decrement: float, gradient: Floats, before: Floats) -> bool:
    """Whether the iteration is near enough to the minimum for an old Hessian to serve."""
    has_contracted = np.abs(gradient).max() < LOCAL_CONTRACTION * np.abs(before).max()
    return bool(decrement < LOCAL_DECREMENT and has_contracted)
