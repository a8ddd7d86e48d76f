"""How alike the groups of a `balance` were, and how alike the weights have made them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.language.writing import write_value
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.evaluation.judging import holds
from maxent_cli.model.evaluation.levels import totals
from maxent_cli.model.evaluation.measures import Weighted
from maxent_cli.model.evaluation.points import Level
from maxent_cli.model.margins.balance import Balance

# In standard deviations.
_ROUNDING = 1e-9


class BalanceRow(NamedTuple):
    """One covariate in one group. The fields are the JSON's, and an SMD is None where the covariate has no spread."""

    name: str
    # Its level, or with several `by` variables their levels as one text.
    group: Level
    target: float
    before: float
    after: float
    smd_before: float | None
    smd_after: float | None


class Arm(NamedTuple):
    """A group, with its effective size under the prior and under the answer."""

    name: str
    rows: int
    ess_before: float
    ess: float


@dataclass(frozen=True)
class BalanceTable:
    # For each covariate, a row for each arm.
    rows: tuple[BalanceRow, ...]
    arms: tuple[Arm, ...]
    # The condition of the rows that gave the targets, as written.
    to: str | None
    # The numbers of the constraints that it stands for.
    constraints: tuple[int, ...]

    def of_arm(self, at: int) -> tuple[BalanceRow, ...]:
        return self.rows[at :: len(self.arms)]

    def arms_off_target(self) -> list[int]:
        """A group that is its own target has nothing to show. If every one is on target, that is worth showing."""
        every = range(len(self.arms))
        return [at for at in every if not all(abs(row.smd_before or 0) < _ROUNDING for row in self.of_arm(at))] or [
            *every
        ]


def balance_tables(answer: Answer) -> tuple[BalanceTable, ...]:
    return tuple(_table(balance, answer) for balance in answer.model.balances)


def _table(balance: Balance, answer: Answer) -> BalanceTable:
    names, space, arms = answer.model.names, answer.model.support.space, balance.arms
    prior, final = Weighted(space.scope, space.normalised_prior.p), answer.measure
    assert isinstance(final, Weighted)
    arm_of = space.points.flat(balance.groups.cell_at(space.scope))
    masses = [totals(arm_of, measure.p, len(arms)) for measure in (prior, final)]
    rows = []
    for name, covariate in balance.covariates:
        target, spread = names.number(balance.target(covariate)), names.number(balance.spread(covariate))
        gaps = prior.values(covariate) - target
        means = (
            totals(arm_of, measure.p * gaps, len(arms)) / mass
            for measure, mass in zip((prior, final), masses, strict=True)
        )
        for at, (before, after) in enumerate((target + np.column_stack([*means])).tolist()):
            smds = ((mean - target) / spread if spread > 0 else None for mean in (before, after))
            rows.append(BalanceRow(name, _group(balance.groups.levels(at)), target, before, after, *smds))
    sizes = (
        Arm(name, int(holds(tree, space.scope).sum()), prior.effective_size(tree), final.effective_size(tree))
        for name, tree in arms
    )
    return BalanceTable(
        tuple(rows),
        tuple(sizes),
        balance.to.span.text if balance.to else None,
        tuple(_constraints_of(balance, answer.model.constraints)),
    )


def _constraints_of(balance: Balance, constraints: ConstraintSet) -> Iterator[int]:
    statements = {statement.claim for statement in balance.statements()}
    yield from (
        row for claim, row, _ in constraints.claims() if claim.origin and claim.origin.statement.claim in statements
    )
    for margin, columns in constraints.margins():
        if margin.cells is balance.groups:
            yield from constraints.row_of_column[columns].tolist()


def _group(levels: tuple[Level, ...]) -> Level:
    if len(levels) > 1:
        return ", ".join(map(write_value, levels))
    [level] = levels
    return int(level) if isinstance(level, float) and level.is_integer() and abs(level) < 2**53 else level
