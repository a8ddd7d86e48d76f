"""The same problem under other base weights.

Its outcomes, cells and copies of statements stay as the full sample made them, so that estimates can be compared.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.diagnostics import Findings, invalid
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.claims import SPREADS, Claim
from maxent_cli.model.constraints.constraint_set import ConstraintSet, Group
from maxent_cli.model.constraints.free_total import with_means_as_ratios
from maxent_cli.model.constraints.spreads import with_spreads_centred
from maxent_cli.model.design.design import Design, at_rows
from maxent_cli.model.design.moving_margins import MovingMargin
from maxent_cli.model.design.moving_parts import MovingParts, renamed
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.model import Model
from maxent_cli.model.sources.data import Data
from maxent_cli.model.support.kinds import Contexts, Support
from maxent_cli.model.support.space import log_prior_at
from maxent_cli.solver.arrays import Floats


class Reweighting:
    def __init__(self, model: Model, design: Design) -> None:
        self.model, self.design = model, design
        # The data, if it is the sample.
        self.data = model.data if design.is_of_data else None
        self.prior_moves = design.is_of_support or model.support.is_conditional
        total_moves = design.is_of_support and model.total_position is None
        self.parts = MovingParts(model.names, data_moves=design.is_of_data, total_moves=total_moves)
        self._claims = {at: group for at, group in enumerate(model.constraints.groups) if isinstance(group, Claim)}
        self._an_outcome = model.support.space.points.some(1)

    @cached_property
    def moving_claims(self) -> dict[int, Claim]:
        """By their places among the groups."""
        return {at: claim for at, claim in self._claims.items() if self.parts.moves(*self._trees_of(claim))}

    def _trees_of(self, claim: Claim) -> tuple[Node, ...]:
        assert claim.origin is not None
        return claim.origin.constraint.statement.trees

    @cached_property
    def dependent_claims(self) -> list[int]:
        """Those that were made linear with the means that other constraints fix."""
        return [at for at, claim in self._claims.items() if claim.needs or claim.kind in SPREADS]

    @cached_property
    def moving_margins(self) -> list[MovingMargin]:
        found = (
            MovingMargin(
                margin,
                columns,
                self.model.support,
                None if margin.observed is None else self.data,
                bool(margin.by) and self.prior_moves,
            )
            for margin, columns in self.model.constraints.margins()
        )
        return [each for each in found if each.data or each.follows_prior]

    @cached_property
    def other_moving_trees(self) -> list[Node]:
        """Of the prior and the caps."""
        limits = self.model.ratio_limits
        trees = (self.model.support.prior, *((limits.least, limits.greatest) if limits else ()))
        return [tree for tree in trees if tree and self.parts.moves(tree)]

    @cached_property
    def penalty_moves(self) -> bool:
        return self.data is not None and any(self.model.constraints.covered)

    def penalised(self, constraints: ConstraintSet, data_total: float) -> ConstraintSet:
        """A penalty is on the summed log-likelihood, so it counts for less beside more data."""
        assert self.data is not None
        ratio = self.data.total / data_total
        return replace(constraints, l1=constraints.l1 * ratio, l2=constraints.l2 * ratio)

    def restated(self, at: int, names: Names) -> Claim:
        """As it was first read, before any spread was centred."""
        claim = self._claims[at]
        assert claim.origin is not None
        return claim

    def groups_under(
        self, names: Names, places: Iterable[int], groups: Iterable[Group] | None = None
    ) -> tuple[Group, ...]:
        """With the claims at these places stated again, and those that rest on them."""
        constraints, support = self.model.constraints, self.model.support
        changed = list(groups or constraints.groups)
        for at in {*places, *self.dependent_claims}:
            changed[at] = self.restated(at, names)
        constraints = ConstraintSet(tuple(changed))
        if self.dependent_claims:
            support = replace(support, space=replace(support.space, scope=PointScope(names, support.space.points)))
            constraints = with_spreads_centred(constraints, support, Findings())
        if self.model.is_total_free:
            constraints = with_means_as_ratios(constraints, support, self.design.position)
        return constraints.groups

    def under(self, factors: Floats) -> Model:
        """With each row's base weight multiplied by its factor. It raises if the statements then have no meaning."""
        model, names, data = self.model, renamed(self.model.names), self.model.data
        if data:
            data = data.reweighted(factors if self.data else np.ones(data.table.size), names)
            names.observed = data.observed
        if self.parts.total_moves and model.total:
            prior, own = model.support.space.normalised_prior.p, at_rows(factors, model.support.space.rows)
            total = model.total * float(prior @ own)
            names.total = lambda: total
        support = self._support_under(factors, names, data)
        return replace(
            model, names=names, support=support, data=data, total=names.total(),
            constraints=self._constraints_under(names, support, data),
        )  # fmt: skip

    def _support_under(self, factors: Floats, names: Names, data: Data | None) -> Support:
        support, space = self.model.support, self.model.support.space
        scope, log_prior, shares = PointScope(names, space.points), space.log_prior, space.shares
        if support.is_listed and self.parts.moves(support.prior):
            log_prior = log_prior_at(support.prior, scope, space.present)
        if self.design.is_of_support:
            log_prior = log_prior + np.log(at_rows(factors, space.rows))
            if log_prior.max() == -np.inf:
                raise invalid("empty-support", "no row is left with a weight above 0", self.design.position)
        if isinstance(support, Contexts) and data:
            shares = np.bincount(support.point_of_row // space.region.width, data.shares).astype(np.float64)
        return replace(support, space=replace(space, scope=scope, log_prior=log_prior, shares=shares))

    def _constraints_under(self, names: Names, support: Support, data: Data | None) -> ConstraintSet:
        constraints = self.model.constraints
        if not (self.moving_claims or self.moving_margins):
            return constraints
        moved = {id(each.margin): each.under(support, data) for each in self.moving_margins}
        for margin in moved.values():
            if not np.isfinite(margin.amounts * margin.units).all():
                raise invalid("no-data", "no row is left in one of this margin's groups", margin.position)
        groups = self.groups_under(
            names, self.moving_claims, [moved.get(id(each), each) for each in constraints.groups]
        )
        constraints = replace(constraints, groups=groups)
        return self.penalised(constraints, data.total) if data and self.penalty_moves else constraints

    @cached_property
    def _features(self) -> list[Node | None]:
        """As they are written."""
        subjects = [tree for claim in self._claims.values() for tree in (claim.subject, claim.condition)]
        return [*subjects, *(key.tree for margin, _ in self.model.constraints.margins() for key in margin.cells.keys)]

    @cached_property
    def _features_read_weights(self) -> bool:
        return self.parts.moves(*self._features)

    @property
    def has_no_derivative(self) -> bool:
        trees = (tree for claim in self.moving_claims.values() for tree in self._trees_of(claim))
        has_step = self._features_read_weights and self.parts.has_moving_step(*self._features)
        return has_step or self.parts.has_no_derivative(*trees, *self.other_moving_trees)

    def keeps_features(self, other: Model) -> bool:
        """Whether only the prior and the targets differ in a model that came from `under`."""
        if self._features_read_weights:
            return False
        own, others = self.model.constraints, other.constraints
        return own is others or all(formula.tree == others.formulas[at].tree for at, formula in own.formulas.items())
