"""How alike the groups of a `balance` were, and how alike the weights have made them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from maxent_cli.backends.answer import Answer
from maxent_cli.language.tree import Node, call
from maxent_cli.language.writing import write_value
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.evaluation.points import Level
from maxent_cli.model.margins.balance import Balance
from maxent_cli.model.margins.statements import moment
from maxent_cli.model.support.kinds import Rows
from maxent_cli.records import frozen
from maxent_cli.solver.grouping import totals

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
    """One of the groups that are balanced, with its size before and its effective size after."""

    name: str
    # Of those with a prior above 0.
    rows: int
    ess: float


@frozen
class BalanceTable:
    """One `balance` item's covariates, group by group."""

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
        """The groups worth showing: those that began off their targets or, if none did, all."""
        every = range(len(self.arms))
        return [at for at in every if not all(abs(row.smd_before or 0) < _ROUNDING for row in self.of_arm(at))] or [
            *every
        ]


def balance_tables(answer: Answer) -> tuple[BalanceTable, ...]:
    """A table for each `balance` item of the problem."""
    return tuple(_table(balance, answer) for balance in answer.model.balances)


def _table(balance: Balance, answer: Answer) -> BalanceTable:
    env, support, arms = answer.model.env, answer.model.support, balance.arms
    assert isinstance(support, Rows)
    prior, final = support.measure, answer.measure
    for measure in (prior, final):
        asked = (moment("E", covariate, arm.tree) for _, covariate in balance.covariates for arm in arms)
        measure.announce(*asked, *(call("ess", arm.tree) for arm in arms))
    means = [_means_by_arm(balance, measure) for measure in (prior, final)]
    rows = []
    for name, covariate in balance.covariates:
        target, spread = env.number(balance.target(covariate)), env.number(balance.spread(covariate))
        for at, (before, after) in enumerate(zip(*(own(covariate, target) for own in means), strict=True)):
            smds = ((mean - target) / spread if spread > 0 else None for mean in (before, after))
            rows.append(BalanceRow(name, _group(balance.groups.levels(at)), target, before, after, *smds))
    sizes = (Arm(name, support.count(tree), final.effective_size(tree)) for name, tree in arms)
    return BalanceTable(
        tuple(rows),
        tuple(sizes),
        balance.to.span.text if balance.to else None,
        tuple(_constraints_of(balance, answer.model.constraints)),
    )


def _means_by_arm(balance: Balance, measure: Measure) -> Callable[[Node, float], list[float]]:
    """A function from a covariate, and a number near its means, to its mean in each group."""
    arms = balance.arms
    if not isinstance(measure, Weighted):
        return lambda covariate, _: [measure.mean_given(covariate, arm.tree) for arm in arms]
    arm_of = measure.scope.points.flat(balance.groups.cell_at(measure.scope))
    masses = totals(arm_of, measure.p, len(arms))
    return lambda covariate, near: list(
        (near + totals(arm_of, measure.p * (measure.values(covariate) - near), len(arms)) / masses).tolist()
    )


def _constraints_of(balance: Balance, constraints: ConstraintSet) -> Iterator[int]:
    """The rows of the constraints that a `balance` stands for."""
    statements = {statement.claim for statement in balance.statements()}
    yield from (
        row
        for claim, row, _ in constraints.claims()
        if claim.origin and claim.origin.constraint.statement.claim in statements
    )
    for margin, columns in constraints.margins():
        if margin.cells is balance.groups:
            yield from constraints.row_of_column[columns].tolist()


def _group(levels: tuple[Level, ...]) -> Level:
    """A group as JSON has it: its level, or its levels as one text."""
    if len(levels) > 1:
        return ", ".join(map(write_value, levels))
    [level] = levels
    return int(level) if isinstance(level, float) and level.is_integer() and abs(level) < 2**53 else level
