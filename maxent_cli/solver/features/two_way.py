"""Two large margins, such as a matrix's rows and columns, through the table of their product.

Under any weights, the table is the off-diagonal block of the Gram matrix. Products with the covariance, and sweeps of
proportional fitting, are then a matrix times a vector, and take no pass over the outcomes.
"""

from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Block, Features
from maxent_cli.solver.features.indicators import Indicators, indicator_deviations
from maxent_cli.solver.grouping import totals
from maxent_cli.solver.newton.conjugate_gradients import Operator

# Smaller margins have a Gram matrix that is quickly decomposed.
FEWEST_CROSSED_LEVELS: Final = 100
# A product with the table costs about a tenth as much a cell as a pass does an outcome.
MOST_CELLS_AN_OUTCOME: Final = 4
# A Newton step costs about this many sweeps, so they go on while that many would gain the digits that it does.
SWEEPS_A_ROUND: Final = 20
MOST_ROUNDS: Final = 10
LEAST_GAIN_A_ROUND: Final = 0.5
# Sweeps diverge from a factor of 2, and sooner while they are far from the answer.
MOST_RELAXATION: Final = 1.85
# Below this relative residual, one Newton step finishes the job.
SCALED_ENOUGH: Final = 1e-9


class TwoWay(Features):
    """The columns of one margin, and then those of another."""

    def __init__(self, first: Indicators, second: Indicators) -> None:
        self._margins, self._split = (first, second), first.count
        self.size, self.count = first.size, first.count + second.count
        self._shape = first.count + 1, second.count + 1
        # Where the outcomes are the table's own cells, line by line, no code need be looked up.
        grid = first.count, second.count
        is_table = self.size == np.prod(grid) and (second.codes.reshape(grid) == np.arange(second.count)).all()
        is_table = is_table and (first.codes.reshape(grid) == np.arange(first.count)[:, None]).all()
        self._cells = None if is_table else first.codes * self._shape[1] + second.codes

    @staticmethod
    def among(blocks: list[Block]) -> list[Block]:
        """These blocks, with the two largest margins as one if their table is full enough."""
        margins = [(block, columns) for block, columns in blocks if isinstance(block, Indicators)]
        pair = sorted(sorted(margins, key=lambda own: own[0].count)[-2:], key=lambda own: own[1][0])
        if len(pair) < 2 or min(block.count for block, _ in pair) < FEWEST_CROSSED_LEVELS:
            return blocks
        (first, first_columns), (second, second_columns) = pair
        if first.count * second.count > MOST_CELLS_AN_OUTCOME * first.size:
            return blocks
        others = [(block, columns) for block, columns in blocks if block is not first and block is not second]
        # It comes first, so that its own `cross` is used with each of the others.
        return [(TwoWay(first, second), np.append(first_columns, second_columns)), *others]

    def _table(self, weights: Floats) -> tuple[Floats, Floats]:
        """The weights in each pair of cells, and in each column. An outcome may be outside either margin."""
        if self._cells is None:
            table = whole = weights.reshape(self._split, -1)
        else:
            whole = totals(self._cells, weights, self._shape[0] * self._shape[1]).reshape(self._shape)
            table = whole[:-1, :-1]
        by_row, by_column = whole @ np.ones(whole.shape[1]), np.ones(len(whole)) @ whole
        return table, np.append(by_row[: len(table)], by_column[: table.shape[1]])

    def _sides(self, vector: Floats) -> list[Floats]:
        return np.split(vector, [self._split])

    def scores(self, multipliers: Floats) -> Floats:
        down, across = self._sides(multipliers)
        if self._cells is None:
            return np.asarray(np.add.outer(down, across)).ravel()
        return self._margins[0].scores(down) + self._margins[1].scores(across)

    def magnitudes(self, multipliers: Floats) -> Floats:
        return self.scores(np.abs(multipliers))

    def moments(self, weights: Floats) -> Floats:
        return self._table(weights)[1]

    def squares(self, weights: Floats) -> Floats:
        return self.moments(weights)

    def deviations(self, weights: Floats, centres: Floats) -> Floats:
        return indicator_deviations(self.moments(weights), weights, centres)

    def extremes(self, among: Mask) -> tuple[Floats, Floats]:
        members = self.moments(among.astype(np.float64))
        return (members == among.sum()).astype(np.float64), (members > 0).astype(np.float64)

    def rows(self, index: Indices) -> Floats:
        return np.hstack([margin.rows(index) for margin in self._margins])

    def gram(self, weights: Floats) -> Floats:
        table, sums = self._table(weights)
        gram = np.diag(sums)
        gram[: self._split, self._split :], gram[self._split :, : self._split] = table, table.T
        return gram

    def cross(self, other: Features, weights: Floats) -> Floats:
        return np.vstack([margin.cross(other, weights) for margin in self._margins])

    def gram_times(self, weights: Floats) -> Operator:
        table, sums = self._table(weights)

        def times(vector: Floats) -> Floats:
            down, across = self._sides(vector)
            return sums * vector + np.append(table @ across, down @ table)

        return times

    def first_guess(self, weights: Floats, targets: Floats) -> Floats:
        """By iterative proportional fitting (Deming and Stephan 1940), for as long as that gains digits quickly.

        After the first round, each sweep overshoots on purpose (Lehmann, von Renesse, Sambale and Uschmajew 2022).
        """
        table = self._table(weights)[0]
        wanted, factors = self._sides(targets), self._sides(np.ones(self.count))

        relaxation, best, least = 1.0, np.concatenate(factors), np.inf

        def fit(side: int, sums: Floats) -> float:
            """Rescales one side, and gives the largest relative residual that it had."""
            ratios = np.where((sums > 0) & (wanted[side] > 0), wanted[side] / (sums * factors[side]), 1.0)
            factors[side] = factors[side] * ratios**relaxation
            return float(np.abs(ratios - 1).max())

        for _ in range(MOST_ROUNDS):
            residuals = [fit(0, table @ factors[1]) + fit(1, factors[0] @ table) for _ in range(SWEEPS_A_ROUND)]

            if residuals[-1] < least:  # a round that overshoots too far is not kept
                best = np.concatenate(factors)
            if not SCALED_ENOUGH < residuals[-1] < LEAST_GAIN_A_ROUND * least:
                break
            least, later = residuals[-1], residuals[SWEEPS_A_ROUND // 2 :]
            relaxation = _best_relaxation(relaxation, (later[-1] / later[0]) ** (1 / (len(later) - 1)))
        return np.nan_to_num(np.log(best), posinf=0, neginf=0)


def _best_relaxation(relaxation: float, rate: float) -> float:
    """Young's optimal relaxation, given that this smaller one multiplied residuals by `rate` a sweep (Carré 1961)."""
    plain_rate = (rate + relaxation - 1) ** 2 / (rate * relaxation**2)
    return min(2 / (1 + max(1 - plain_rate, 0) ** 0.5), MOST_RELAXATION)
