"""A model's link on some outcomes, with the limits that `weight_ratio` or its statistics put on each of them."""

from typing import Final

import numpy as np

from maxent_cli.diagnostics import Diagnostic, Position, ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node
from maxent_cli.language.writing import write_number
from maxent_cli.model.evaluation.judging import fault_at, judged
from maxent_cli.model.model import Model, RatioLimits
from maxent_cli.model.support.space import Space
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.links import Boltzmann, BoseEinstein, Capped, FermiDirac, Free, Link
from maxent_cli.solver.region import TOTAL_ROUNDING, Box, Region

# A level this roomy never fills, and sums of such capacities do not overflow.
_LARGEST_LOG_CAPACITY: Final = 600


def link_on(model: Model, space: Space, is_total_free: bool) -> Link:
    """The link on these outcomes. It raises `infeasible` if their limits leave no room for the total."""
    tilt: Floats | float = 0.0
    for claim in model.constraints.fixed:
        values = claim.low * space.finite_feature(claim.subject, space.present).reshape(space.points.shape)
        tilt = tilt + space.points.flat(judged(values, claim.subject, space.scope))
    limits = model.ratio_limits
    if model.statistics == "boltzmann" and not is_total_free:
        if limits:
            return Capped(_capped_region(model, space, limits), space.log_prior, tilt)
        return Boltzmann(space.region, space.log_prior, tilt)
    log_states = space.log_prior - np.log(model.total or 1)
    if is_total_free:
        box = Box.boxed(*limits_on_p(limits, space, np.exp(log_states))) if limits else None
        return Free(box or Box(space.shares, space.region.movable), log_states, tilt)
    assert model.total is not None
    if model.statistics == "bose-einstein":
        return BoseEinstein(space.region, log_states, tilt)
    capacity = np.exp(np.minimum(log_states, _LARGEST_LOG_CAPACITY))
    if capacity.sum() < 1 - TOTAL_ROUNDING:
        states = write_number(capacity.sum() * model.total, 9)
        message = f"{write_number(model.total)} fermions do not fit into {states} states"
        raise _impossible(
            message, model.total_position, "each state holds at most one; `prior` counts a level's states"
        )
    return FermiDirac(Region.boxed(np.zeros(space.size), capacity), log_states, tilt)


def limits_on_p(limits: RatioLimits, space: Space, unit: Floats) -> tuple[Floats, Floats]:
    """`unit` is the p at which each outcome's ratio is 1."""
    least, greatest = (
        _ratio(tree, default, space) for tree, default in ((limits.least, 0.0), (limits.greatest, np.inf))
    )
    least, greatest = space.tightest(np.fmax, least), space.tightest(np.fmin, greatest)
    if limits.least and (crossed := space.region.movable & (least > greatest)).any():
        raise fault_at(int(crossed.argmax()), "above `max`", limits.least, space.scope, code="range")
    lower, upper = (
        np.where(space.region.movable, np.nan_to_num(ratio * unit, nan=np.inf), 0.0) for ratio in (least, greatest)
    )
    return lower, upper


def _capped_region(model: Model, space: Space, limits: RatioLimits) -> Region:
    lower, upper = limits_on_p(limits, space, unit := model.unit_ratio(space))
    require_room_for_the_total(limits, lower.sum(), upper.sum(), unit.sum())
    return Region.boxed(lower, upper)


def require_room_for_the_total(limits: RatioLimits, least: float, greatest: float, at_one: float) -> None:
    """Raises `infeasible` unless p can sum to 1, given its sums with every ratio at its `min`, its `max` and 1."""
    if least > 1 + TOTAL_ROUNDING or greatest < 1 - TOTAL_ROUNDING:
        name, bound = ("min", least) if least > 1 + TOTAL_ROUNDING else ("max", greatest)
        message = f"with every ratio at its `{name}`, the weights sum to {bound:.6g} times the total"
        raise _impossible(message, limits.position, f"the mean ratio has to be {1 / at_one:.6g}")


def _ratio(tree: Node | None, default: float, space: Space) -> Floats:
    if tree is None:
        return np.full(space.size, default)
    values = numbers(tree, space.scope)
    judged(np.where(values == default, 0.0, values), tree, space.scope, space.present)
    if (negative := space.points.flat(values < 0) & space.region.movable).any():
        raise fault_at(int(negative.argmax()), "negative", tree, space.scope, code="range")
    return space.points.flat(values)


def _impossible(message: str, position: Position | None, hint: str) -> ProblemError:
    return ProblemError(Diagnostic("error", "infeasible", message, position, hint), status="infeasible")
