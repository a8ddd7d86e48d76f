"""The Newton step where some targets are intervals. It minimises the dual's quadratic model,

    m(s) = means·s + sᵀ covariance s / 2 + ψ(λ + s),

which has a corner wherever an interval's multiplier is 0. The *active set* says which multipliers are held there; on
any other's side of 0 the model is smooth. `descent` is −∇m, and `side` is the sign that a multiplier must keep, or 0 if
its target is a point. Every vector has an entry for each column.

There are two methods, because there are two kinds of solve. `active_set_step` needs exact ones, and in return gives an
exact step even among dependent intervals. `primal_dual_step` needs only a few rough ones.
"""

from typing import Final, Protocol

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.newton.curvature import Subsystem
from maxent_cli.solver.targets import Targets

# One step may spend this on its active set, in rounds between the least and a few for each column. The next step goes
# on.
ACTIVE_SET_WORK: Final = 1e9
LEAST_ACTIVE_SET_ROUNDS: Final = 6
SPARE_ACTIVE_SET_ROUNDS: Final = 20
# A round lets in at least this many violated intervals, or twice the active set, so a large set is reached in a few.
FEWEST_ENTERING: Final = 30
# The active set crawls along a chain if so many rounds in a row each uncover only so few violated intervals.
CRAWLING_ROUNDS: Final = 2
FEW_ENTERING: Final = 4
# Neighbours in a chain of first differences have a correlation of −0.5. A higher difference has weaker ones too.
LEAST_LINK: Final = 0.2
# At the model's minimum, a smaller scaled violation is rounding.
VIOLATION_NOISE: Final = 1e-15
# A projected step that is still too long after this many halvings gains little on stopping at the first corner.
CORNER_HALVINGS: Final = 12
# A primal-dual step is done once its residual is within this factor of the accuracy that was asked for.
PRIMAL_DUAL_SLACK: Final = 2.0
# Making up for a corner need only cost little of what the step gains: the residual may be this times the gain's root.
CORRECTION_ACCURACY: Final = 3e-3
# Held multipliers are let go only in a round in which no more than this many cross, since sooner they would cycle.
FEW_CROSSING: Final = 3
# The primal-dual method takes two to four rounds, unless it cycles.
PRIMAL_DUAL_ROUNDS: Final = 8
# Damping, as a share of the diagonal, is a factor times the scaled gradient. A flat slope is then followed for about
# the factor's inverse. The factor rises when a step finds no active set, and falls when one is found quickly.
FIRST_DAMPING: Final = 0.3
LEAST_DAMPING: Final = 0.1
DAMPING_RISE: Final = 3.0
DAMPING_FALL: Final = 1.5
# The share's limits. Text under a weak l1 has real curvature down to about 1e-9, and less amplifies rounding.
DAMPING_LIMITS: Final = (1e-10, 0.05)


class ExactHessian(Protocol):
    """As much of a `Hessian` as the primal method takes."""

    scale: Floats

    def times(self, vector: Floats) -> Floats: ...
    def solve(self, free: Mask, right: Floats) -> Floats: ...
    def solve_work(self, free: Mask) -> float: ...


def active_set_step(multipliers: Floats, moments: Floats, targets: Targets, hessian: ExactHessian) -> Floats:
    """The step by a primal active set (Nocedal and Wright, Numerical Optimization, ch. 16).

    Each round frees the most violated intervals, solves on the free columns, and stops at the first corners on the way.
    The model falls in every round, so a step that runs out of budget still leads downhill.
    """
    if targets.are_points:
        return hessian.solve(~targets.is_interval, targets.effective(multipliers, moments) - moments)
    # The step is summed apart from the point, which would round away its last digits.
    point, total, at_minimum = multipliers, np.zeros(len(multipliers)), False
    most_rounds, work = SPARE_ACTIVE_SET_ROUNDS + 3 * len(point), 0.0
    crawled = 0
    for done in range(most_rounds):
        if done >= LEAST_ACTIVE_SET_ROUNDS and work > ACTIVE_SET_WORK:
            break
        descent = targets.effective(point, moments) - moments
        noise = VIOLATION_NOISE if at_minimum else 0
        entering = most_violated(point, descent / hessian.scale, targets, FEWEST_ENTERING, noise)
        if at_minimum and not entering.any():
            break
        free = targets.active(point) | entering
        side = np.sign(np.where(point != 0, point, descent)) * targets.is_interval
        crawled = crawled + 1 if at_minimum and entering.sum() <= FEW_ENTERING else 0
        if crawled >= CRAWLING_ROUNDS:
            links = _links_away(entering, targets.is_bounded & ~free, int(free.sum()), hessian)
            side, descent = _at_nearer_ends(links > 0, side, descent, moments, targets)
            free, step = _without_overshoot(free | (links > 0), links, side, descent, hessian)
        else:
            step = hessian.solve(free, descent)
        cost = hessian.solve_work(free)
        work += cost
        for _ in range(int(np.clip(ACTIVE_SET_WORK / cost, LEAST_ACTIVE_SET_ROUNDS, most_rounds))):
            if not (backwards := entering & (step * side < 0)).any():
                break
            free &= ~backwards
            step = hessian.solve(free, descent)
        crossing = (point + step) * side < 0
        at_minimum = not crossing.any()
        if not at_minimum:
            step = _stopped_at_corners(point, step, side, descent, targets, hessian)
        point, total, moments = point + step, total + step, moments + hessian.times(step)
    return np.where(point == 0, -multipliers, total)


def most_violated(point: Floats, descent: Floats, targets: Targets, fewest: int, noise: float = 0) -> Mask:
    """The slack intervals to set free: those with the largest |descent|, if that is above `noise`.

    Thousands of dependent intervals may be violated at once, and meeting a few of them meets the rest.
    """
    violation = np.abs(descent) * (targets.is_interval & (point == 0))
    most = max(fewest, 2 * int(np.count_nonzero(point)))
    entering: Mask = violation > noise
    if entering.sum() > most:
        entering[np.argpartition(violation, -most)[:-most]] = False
    return entering


def _links_away(entering: Mask, slack: Mask, most: int, hessian: ExactHessian) -> Indices:
    """For about the `most` nearest slack intervals on a chain, how many links they are from one that enters; else 0.

    Under a shape constraint such as P(x = k) ≥ P(x = k + 1), meeting one interval only violates the next. Letting in
    as many as are active already finds a run of n in about log n rounds.
    """
    links, last = np.zeros(len(slack), np.intp), entering
    while last.any() and np.count_nonzero(links) < most:
        last = slack & (links == 0) & (np.abs(hessian.times(last / hessian.scale)) > LEAST_LINK * hessian.scale)
        if last.sum() > 2 * FEW_ENTERING:  # it is no chain
            break
        links[last] = links.max() + 1
    return links


def _at_nearer_ends(
    slack: Mask, side: Floats, descent: Floats, moments: Floats, targets: Targets
) -> tuple[Floats, Floats]:
    """The sides and the descent, were these intervals, which are not violated, held at their nearer ends."""
    is_low = moments - targets.low <= targets.high - moments
    ends = np.where(is_low, targets.low, targets.high)
    return np.where(slack, np.where(is_low, 1.0, -1.0), side), np.where(slack, ends - moments, descent)


def _without_overshoot(
    free: Mask, links: Indices, side: Floats, descent: Floats, hessian: ExactHessian
) -> tuple[Mask, Floats]:
    """The free columns and their step, once no multiplier that is some `links` along a chain has the wrong sign.

    A run that is too long turns all its multipliers round, so only the further half of them goes at a time.
    """
    step = hessian.solve(free, descent)
    while (backwards := (links > 0) & (step * side < 0)).any():
        free = free & ~(backwards & (links > links[backwards].max() // 2))
        step = hessian.solve(free, descent)
    return free, step


def _stopped_at_corners(
    point: Floats, step: Floats, side: Floats, descent: Floats, targets: Targets, hessian: ExactHessian
) -> Floats:
    """The best of a few multiples of the step, in each of which a multiplier that would change sign stops at 0."""
    reaches_zero = np.where(step * side < 0, -point / step, np.inf)
    first = reaches_zero.min()

    def shortened(length: float) -> Floats:
        return np.where(reaches_zero <= length, -point, length * step)

    def model(move: Floats) -> float:
        return float(move @ ((hessian.times(move) + targets.variance * move) / 2 - descent))

    best = shortened(first)
    lowest = model(best)
    for length in 0.5 ** np.arange(CORNER_HALVINGS):
        if length <= first:
            break
        value = model(move := shortened(length))
        if value < lowest:
            return move
    return best


def primal_dual_step(
    system: Subsystem, start: Floats, descent: Floats, side: Floats, accuracy: float, most_gain: float
) -> tuple[Floats, int | None]:
    """The step by the primal-dual active set (Hintermüller, Ito and Kunisch 2002), and the rounds that it took.

    Multipliers that would change sign are all held at 0 at once, and the others make up for it. The method may cycle:
    then the step is the best at hand, and the rounds are None.
    """
    goal, free = accuracy * system.size(descent), np.ones(len(start), bool)
    step, residual = np.zeros(len(start)), descent
    best, best_gain, first_move = step, 0.0, None
    for rounds in range(1, 1 + PRIMAL_DUAL_ROUNDS):
        move = system.solve(free, residual, goal / (system.size(residual * free) or 1), most_gain, system.size)
        if first_move is None:
            first_move, goal = move, max(goal, CORRECTION_ACCURACY * abs(float(move @ descent)) ** 0.5)
        reach, groups = np.where(move * side < 0, -(start + step) / move, np.inf), system.flat_groups(free)
        # Along a flat slope a whole group would cross. It stops at its first corner, as in a simplex pivot.
        lengths = np.ones(groups.max() + 1)
        np.minimum.at(lengths, groups, reach)
        crossing = reach <= lengths[groups]
        step = np.where(crossing, -start, step + lengths[groups] * move)
        residual = descent - system.times(step)
        if np.count_nonzero(crossing) <= FEW_CROSSING:
            free |= residual * side > 0
        free &= ~crossing
        if (gain := float((descent + residual) @ step) / 2) > best_gain:
            best, best_gain = step, gain
            if system.size(residual * free) < PRIMAL_DUAL_SLACK * goal:
                return step, rounds
    # A short enough projection of the scaled gradient always descends.
    for direction in (first_move, descent / system.diagonal):
        for length in 0.5 ** np.arange(CORNER_HALVINGS):
            step = np.where((start + length * direction) * side < 0, -start, length * direction)
            if step @ (descent - system.times(step) / 2) > best_gain:
                return step, None
    return best, None


class Damping:
    """What to add to the diagonal for a primal-dual step, adapted over a run (Levenberg 1944, Marquardt 1963).

    Dependent intervals leave flat slopes, on which an undamped step would only run into corners.
    """

    def __init__(self) -> None:
        self._factor = FIRST_DAMPING

    def share(self, scaled_gradient: float) -> float:
        """The damping, as a share of the diagonal. It shrinks with the gradient, which keeps convergence fast."""
        return float(np.clip(self._factor * scaled_gradient, *DAMPING_LIMITS))

    def adapt(self, rounds: int | None) -> None:
        """Takes note of the rounds in which a step found its active set, or of None if it did not."""
        if rounds is None:
            self._factor *= DAMPING_RISE
        elif rounds <= PRIMAL_DUAL_ROUNDS // 2:
            self._factor = max(self._factor / DAMPING_FALL, LEAST_DAMPING)
