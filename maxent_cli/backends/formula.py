"""A fitted model as a formula for log p, which holds at any points and not only at those that it was fitted on."""

import math
from typing import Final, Protocol

import numpy as np

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, added, constant, minus, times
from maxent_cli.language.writing import write_number
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.model.margins.statements import condition_of
from maxent_cli.model.model import Model, RatioLimits
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.links import LINKS

# Scores that differ by more than this share of their terms are apart. A face's direction is good to about 1e-12,
# while the sixth powers of 1 to 30 cancel so far that neighbours of a face are only 1e-8 off it.
APART_SCORES: Final = 1e-9
# A feature's square, summed over many outcomes, is still finite up to this.
LARGEST_FEATURE: Final = 1e150


class Scorer(Protocol):
    """The k columns at some points, each less its centre. The solver's features and the verifier's are both such."""

    def scores(self, multipliers: Floats) -> Floats:
        """Σ λⱼ fⱼ at each point."""

    def magnitudes(self, multipliers: Floats) -> Floats:
        """Σ |λⱼ fⱼ| at each point, which is the scale of the rounding in its score."""


@entity
class Cut:
    """A face, as a rule for any point: one that scores off the level along the direction is held at a limit."""

    direction: Floats
    level: Floats | float
    # A score is off the level if it differs by more than the slack, plus this share of its own terms.
    slack: Floats | float = 0.0
    share: float = APART_SCORES

    def sides(self, scores: Floats, magnitudes: Floats) -> Floats:
        """−1 for a point that is held at its lower limit, 1 at its upper one, and 0 on the face."""
        above = scores - self.level
        return np.sign(above) * (np.abs(above) > self.slack + self.share * magnitudes)


@entity
class Formula:
    """log p = log prior + link(λ·f + tilt + α), within the limits of `weight_ratio` and on the faces. It pickles."""

    multipliers: Floats
    # For the columns less their centres. It is ±∞ if a boundary leaves every outcome at one of its limits.
    alpha: float
    cuts: tuple[Cut, ...] = ()
    # The scores from fixed multipliers.
    tilt: Node | None = None
    statistics: str = "boltzmann"
    limits: RatioLimits | None = None
    # log(p / prior) at a ratio of 1, or for a level of a gas with one particle in each state.
    log_unit: float = 0.0

    @staticmethod
    def of(model: Model, multipliers: Floats, alpha: float, cuts: tuple[Cut, ...], log_prior_sum: float) -> "Formula":
        """A model's formula. A ratio is to the prior scaled by its sum, unless the model's ratios are absolute."""
        is_absolute = model.has_absolute_ratios or model.statistics != "boltzmann"
        log_unit = -math.log(model.total) if model.total and is_absolute else -log_prior_sum
        return Formula(multipliers, alpha, cuts, tilt_of(model), model.statistics, model.ratio_limits, log_unit)

    def sides(self, columns: Scorer) -> Floats | float:
        """For each point, the side of the first cut that holds it, or 0."""
        sides: Floats | float = 0.0
        for cut in self.cuts:
            sides = np.where(sides, sides, cut.sides(columns.scores(cut.direction), columns.magnitudes(cut.direction)))
        return sides

    def unclipped(self, scope: PointScope, log_prior: Floats, scores: Floats, sides: Floats | float) -> Floats:
        """log p before the limits, from the points' scores λ·f and their `sides`. It is ±∞ off the faces."""
        z = scores + self.alpha + (numbers(self.tilt, scope) if self.tilt else 0)
        if np.ndim(sides):
            z = np.where(sides, np.copysign(np.inf, sides), z)
        log_ratio = LINKS[self.statistics].log_ratio(z) + (0 if self.statistics == "boltzmann" else self.log_unit)
        return np.where(log_prior == -np.inf, -np.inf, log_prior + log_ratio)

    def log_p(self, scope: PointScope, log_prior: Floats, columns: Scorer) -> Floats:
        """log p at the points of a scope. It is +∞ above a cut, or for bosons above α, where no limit holds p."""
        log_p = self.unclipped(scope, log_prior, columns.scores(self.multipliers), self.sides(columns))
        for limit, clip in zip(self.limits or (), (np.maximum, np.minimum), strict=False):
            if isinstance(limit, Node):
                log_p = clip(log_p, log_prior + np.log(numbers(limit, scope)) + self.log_unit)
        return np.where(log_prior == -np.inf, -np.inf, log_p)


def tilt_of(model: Model) -> Node | None:
    """The scores from fixed multipliers, as one expression. None if there are none."""
    terms = [times(constant(claim.low, claim.span), claim.subject) for claim in model.constraints.fixed if claim.low]
    return added(terms) if terms else None


def column_tree(model: Model, column: int) -> Node:
    """A column's feature. That of a margin's cell is the condition that each key has the cell's level."""
    for margin, columns in model.constraints.margins():
        if column in columns:
            return condition_of(margin.cells, column - columns[0], margin.cells.keys[0].tree.span)
    return model.constraints.formulas[column].tree


def columns_at(model: Model, scope: PointScope, centres: Floats | None = None, wanted: Mask | None = None) -> Floats:
    """The features as columns × points, less any centres. They may be undefined. Those that are not wanted are 0."""
    centres = np.zeros(len(model.constraints.row_of_column)) if centres is None else centres
    values = np.zeros((len(centres), scope.points.size))
    for column, formula in model.constraints.formulas.items():
        if wanted is None or wanted[column]:
            values[column] = numbers(minus(formula.tree, centres[column]) if centres[column] else formula.tree, scope)
    for margin, columns in model.constraints.margins():
        cells = scope.points.flat(margin.cells.cell_at(scope))
        values[columns] = (cells == np.arange(len(columns))[:, None]) - centres[columns, None]
    return values


def tilt_at(model: Model, scope: PointScope) -> Floats:
    """The scores from fixed multipliers."""
    tilt = tilt_of(model)
    return np.zeros(scope.points.size) + (numbers(tilt, scope) if tilt else 0)


def too_large(feature: Node) -> ProblemError:
    message = f"`{feature.span.text}` passes {write_number(LARGEST_FEATURE)}, and its square would overflow"
    return feature.span.error("range", message, "rescale it")
