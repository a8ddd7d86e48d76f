"""A fitted model as a formula that can be evaluated anywhere, not only at the nodes that it was fitted on."""

import math

import numpy as np

from maxent_cli.backends.formula import columns_at, tilt_at
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.model import Model
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask


def model_trees(model: Model) -> list[Node]:
    """Every expression that shapes the answer, but for `where` and the prior."""
    constraints, limits = model.constraints, model.ratio_limits
    return [
        *(formula.tree for formula in constraints.formulas.values()),
        *(key.tree for margin, _ in constraints.margins() for key in margin.cells.keys),
        *(claim.subject for claim in constraints.fixed),
        *(tree for tree in (limits[:2] if limits else ()) if tree),
    ]


@entity
class Exponent:
    model: Model
    continuum: Continuum
    centres: Floats
    multipliers: Floats
    alpha: float
    # On a boundary: each direction, and the score along it of the points that stay.
    faces: tuple[tuple[Floats, float], ...] = ()
    # For `weight_ratio`: the log of the ratio at p = prior.
    log_unit: float = 0.0

    def log_density(self, scope: PointScope, columns: Floats | None = None) -> Floats:
        if columns is None:
            used = np.any([self.multipliers, *(direction for direction, _ in self.faces)], axis=0)
            columns = columns_at(self.model, self.centres, scope, used)
        log_prior = self.continuum.log_prior(scope)
        score = self.multipliers @ columns + tilt_at(self.model, scope) + self.alpha
        if self.faces:
            sides = self.sides(columns)
            score = np.where(sides == 0, score, np.copysign(np.inf, sides))
        return np.where(log_prior == -np.inf, -np.inf, log_prior + self._log_occupancy(score, scope))

    def stays(self, columns: Floats) -> Mask:
        return self.sides(columns) >= 0

    def sides(self, columns: Floats) -> Floats:
        """−1 where a face holds a point at its lower limit, and 1 where it does at an upper one."""
        below, above = np.zeros((2, columns.shape[1]), bool)
        has_upper_limits = bool(self.model.ratio_limits) or self.model.statistics == "fermi-dirac"
        for direction, level in self.faces:
            gap, noise = (
                direction @ columns - level,
                settings.ON_A_FACE * (np.abs(direction) @ np.abs(columns) + abs(level)),
            )
            below |= ~above & (gap < -noise)
            above |= ~below & (gap > noise) & has_upper_limits
        return above.astype(np.float64) - below

    def _log_occupancy(self, score: Floats, scope: PointScope) -> Floats:
        model = self.model
        if model.statistics == "fermi-dirac":
            return -np.logaddexp(0, -score) - math.log(model.total or 1)
        if model.statistics == "bose-einstein":
            return np.where(score >= 0, np.inf, score - np.log(-np.expm1(score))) - math.log(model.total or 1)
        if model.ratio_limits:
            least, greatest = (
                np.log(numbers(tree, scope)) - self.log_unit if tree else default
                for tree, default in zip(model.ratio_limits[:2], (-np.inf, np.inf), strict=True)
            )
            return np.asarray(np.clip(score, least, greatest))
        return score
