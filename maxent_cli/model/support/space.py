"""A finite set of outcomes with their prior: the support itself, or quadrature nodes that stand in for it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_cli.diagnostics import invalid
from maxent_cli.language.evaluate import evaluate
from maxent_cli.language.logarithms import signed_log
from maxent_cli.language.tree import Node
from maxent_cli.language.values import Value, as_numbers
from maxent_cli.model.evaluation.judging import fault_at, finite_numbers, holds, judged
from maxent_cli.model.evaluation.points import Points, PointScope
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.region import Region

# On a large grid, `where` masks outcomes rather than removing them, as long as it keeps this share.
_WORTH_MASKING = 0.2
LARGE_GRID = 2**15


class NormalisedPrior(NamedTuple):
    """The prior scaled to sum to 1, and the logarithm of the sum that it had."""

    p: Floats
    # In a conditional model, the mean over contexts.
    log_sum: float


@entity
class Space:
    """Points on which features are evaluated, each with its log prior."""

    scope: PointScope
    # Of the prior times the volume.
    log_prior: Floats
    # Each context's share of the data, or just 1.
    shares: Floats
    # The points that are outcomes, where `where` has masked some.
    present: Mask | None = None
    # The points' numbers before `where` removed some.
    rows: Indices | None = None
    # How much of the domain each quadrature node stands for.
    log_volume: Floats | float = 0.0
    # Each outcome's group under `same_ratio`.
    ties: Indices | None = None

    @property
    def points(self) -> Points:
        return self.scope.points

    @property
    def size(self) -> int:
        return len(self.log_prior)

    def feature(self, tree: Node) -> Value:
        """What λ multiplies: the tree's value or, where rows are tied, its mean under the prior in the row's group."""
        if self.ties is None:
            return evaluate(tree, self.scope)
        values, p = self.points.flat(finite_numbers(tree, self.scope)), self.normalised_prior.p
        # As differences from one member, so that a group whose rows agree keeps their value exactly.
        one = np.zeros(int(self.ties.max()) + 1)
        one[self.ties] = values
        sums, weights = (np.bincount(self.ties, own) for own in (p * (values - one[self.ties]), p))
        return np.asarray(one + sums / np.where(weights > 0, weights, 1))[self.ties]

    def finite_feature(self, tree: Node, among: Mask | None) -> Floats:
        """One value an outcome, or an error if it is undefined among these."""
        return self.points.flat(judged(as_numbers(self.feature(tree), tree), tree, self.scope, among))

    @property
    def outcomes(self) -> Mask | slice:
        """Picks the points that are outcomes out of an array."""
        return slice(None) if self.present is None else self.present

    def nonzeros(self, tree: Node, among: Mask | None) -> tuple[Indices, Floats] | None:
        """For a feature that is 0 outside a group such as `g = a`: the group's outcomes, and its values there."""
        if self.ties is not None or (found := self.scope.subgroups.holding(tree)) is None:
            return None
        rows, scope = found
        return rows, scope.points.flat(finite_numbers(tree, scope, None if among is None else among[rows]))

    def tightest(self, tighter: np.ufunc, limits: Floats) -> Floats:
        """Rows that share a ratio share its limits."""
        if self.ties is None:
            return limits
        shared = np.full(int(self.ties.max()) + 1, np.nan)
        tighter.at(shared, self.ties[self.region.movable], limits[self.region.movable])
        return np.where(self.region.movable, shared[self.ties], limits)

    @cached_property
    def of_members(self) -> "Space":
        """The members of these households, each with its household's prior."""
        scope, household = self.scope.of_members
        return Space(scope, self.log_prior[household], self.shares)

    @cached_property
    def region(self) -> Region:
        return Region(self.shares, self.log_prior > -np.inf)

    @cached_property
    def normalised_prior(self) -> NormalisedPrior:
        p, log_sums = self.region.softmax(self.log_prior.copy())
        return NormalisedPrior(p, float((self.shares * log_sums).sum()))


def space_of(points: Points, where: Node | None, prior: Node | None, shares: Floats | None = None) -> Space:
    """The points that meet `where`, with their prior. `shares` makes the first axis one of contexts."""
    scope, present, rows = PointScope(points), None, None
    if where and not ((kept := holds(where, scope)).all() and points.size):
        if not kept.any():
            raise where.span.error("empty-support", "no outcome meets this condition")
        if shares is not None or (
            len(points.shape) > 1 and points.size >= LARGE_GRID and kept.mean() >= _WORTH_MASKING
        ):
            present = kept
        else:
            rows = np.flatnonzero(kept)
            scope = PointScope(points.take(rows))
    log_prior = log_prior_at(prior, scope, present)
    space = Space(scope, log_prior, np.ones(1) if shares is None else shares, present, rows)
    if (empty := space.region.peaks(log_prior) == -np.inf).any():
        cause = prior or where
        assert cause is not None
        context = (
            ""
            if shares is None
            else " where " + points.describe(int(empty.argmax()) * points.shape[1], points.parts[0].names)
        )
        raise invalid("empty-support", f"no outcome has a prior above 0{context}", cause.span.position)
    return space


def log_prior_at(prior: Node | None, scope: PointScope, present: Mask | None = None) -> Floats:
    """The prior's logarithm at each point. It raises where the prior is negative or undefined."""
    points, logs = scope.points, np.zeros(())
    if prior:
        sign, logs = signed_log(prior, scope)
        judged(np.where(logs == -np.inf, 0.0, logs), prior, scope, present)
        if (negative := points.flat((sign < 0) & (logs > -np.inf)) & (True if present is None else present)).any():
            raise fault_at(int(negative.argmax()), "negative", prior, scope, int(negative.sum()), code="range")
    return points.flat(logs) if present is None else np.where(present, points.flat(logs), -np.inf)
