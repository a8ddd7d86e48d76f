"""Dependent targets may disagree in their last digits, and each can take only its own share of that."""

import numpy as np

from maxent_cli.solver.arrays import TINY
from maxent_cli.solver.newton.oracle import Point
from maxent_cli.solver.targets import Targets, allowance


def reconciled(targets: Targets, point: Point, tolerance: float) -> Targets:
    """Targets near the typed ones that can all be met."""
    moments, effective = point.means, targets.effective(point.multipliers, point.means)
    deviations = point.deviations(effective)
    room = allowance(targets.sizes(point.multipliers, effective), deviations, tolerance) + targets.rounding_allowance(
        deviations
    )
    binding = (point.multipliers != 0) | (np.minimum(moments - targets.low, targets.high - moments) <= room)
    disagreement = point.hessian(targets).disagreement(binding & (room > TINY), effective - moments, room)
    return targets.moved(-np.clip(disagreement, -room, room))
