"""Each constraint's multiplier, target, achieved value and residual."""

import math

import numpy as np
from rich.text import Text

from maxent_cli.report.highlights import reweights_a_sample, strongest
from maxent_cli.report.text.layout import ACCENT, QUIET, Cell, asides, grid, styled
from maxent_cli.report.verdict import MARGIN_NOTE
from maxent_cli.report.wording import ABSENT, decimals, number, precise, to_error, with_error
from maxent_cli.results.solution import Constraints, Solution
from maxent_cli.solver.arrays import Floats, Indices

# Up to the first number, all are shown; past it, the second.
MOST, SOME = 30, 15
# A residual is shown as 0 within the default tolerance of its feature's spread, or the last digits of its value.
UNSEEN_IN_SPREAD, UNSEEN_IN_VALUE = 1e-10, 1e-14


def constraint_lines(solution: Solution, width: int) -> list[Text]:
    constraints = solution.constraints
    if constraints is None or not len(constraints):
        return []
    # Those of a `balance` have their own table.
    shown = np.delete(np.arange(len(constraints)), [row for table in solution.balance for row in table.constraints])
    if not len(shown):
        return []
    whole, details = len(shown) <= MOST, solution.details
    shown = shown if whole else strongest(constraints, details.spreads, SOME)
    columns: dict[str, list[Cell]] = {
        "constraint": [constraints.label(index) for index in shown.tolist()],
        "λ": [styled(text, ACCENT) for text in multiplier_texts(solution, shown)],
    }
    if constraints.se is not None and np.isfinite(constraints.se[shown]).any():
        columns["se"] = [decimals(value) for value in constraints.se[shown]]
    if details.before is not None and reweights_a_sample(solution):
        columns["before"] = [precise(value) for value in details.before[shown]]
    residuals = _residuals(constraints, details.spreads)
    achieved = constraints.achieved - np.where(residuals == 0, constraints.residual, 0)
    columns["target"] = [_target(constraints, index) for index in shown.tolist()]
    columns["after" if "before" in columns else "achieved"] = [precise(value) for value in achieved[shown]]
    if constraints.achieved_integer is not None:
        columns["by counts"] = [precise(value) for value in constraints.achieved_integer[shown]]
    columns["residual"] = [styled(number(value, 2), QUIET) for value in residuals[shown]]
    if constraints.mc_error is not None:
        for name, values, write in (("achieved", achieved, with_error), ("residual", residuals, to_error)):
            for at, row in enumerate(shown.tolist()):
                if (error := constraints.mc_error[row]) > 0:
                    columns[name][at] = styled(write(values[row], error), QUIET if name == "residual" else "")
    lines = grid(list(columns), zip(*columns.values(), strict=True), "<" + ">" * (len(columns) - 1), width)
    remarks = [] if whole else [_left_out(constraints, residuals)]
    remarks += [f"{each.message}." for each in solution.diagnostics if each.code == MARGIN_NOTE]
    return [*lines, *(text for remark in remarks for text in asides(remark, width))]


def _residuals(constraints: Constraints, spreads: Floats) -> Floats:
    """With 0 for those that are only rounding."""
    rounding = UNSEEN_IN_SPREAD * np.nan_to_num(spreads, posinf=0) + UNSEEN_IN_VALUE * np.abs(constraints.achieved)
    return np.where(np.abs(constraints.residual) <= rounding, 0.0, constraints.residual)


def multiplier_texts(solution: Solution, rows: Indices) -> list[str]:
    constraints = solution.constraints
    assert constraints is not None
    multipliers = constraints.signed_multipliers[rows]
    if constraints.mc_error is None:
        return [*map(_multiplier_text, multipliers)]
    # A mean moves by its variance for each unit of λ, so an estimate's λ is in doubt by at least this.
    doubts = np.nan_to_num(constraints.mc_error[rows] / np.maximum(solution.details.spreads[rows] ** 2, 1e-300))
    return [
        to_error(value, doubt) if value and 0 < doubt < abs(value) + 1 < math.inf else _multiplier_text(value)
        for value, doubt in zip(multipliers, doubts, strict=True)
    ]


def _multiplier_text(multiplier: float) -> str:
    return "+∞" if multiplier == math.inf else "−∞" if multiplier == -math.inf else decimals(multiplier)


def _target(constraints: Constraints, index: int) -> str:
    low, high, sigma = constraints.low[index], constraints.high[index], constraints.sigma[index]
    if not (math.isfinite(low) or math.isfinite(high)):
        return ABSENT
    if not math.isfinite(high):
        return f"≥ {precise(low)}"
    if not math.isfinite(low):
        return f"≤ {precise(high)}"
    target = precise(low) if low == high else f"{precise(low)}..{precise(high)}"
    return f"{target} σ {number(sigma, 2)}" if sigma > 0 else target


def _left_out(constraints: Constraints, residuals: Floats) -> str:
    text = f"The {SOME} strongest of {len(constraints):,} constraints; --json lists them all."
    if idle := int(np.count_nonzero(constraints.multipliers == 0)):
        text += f" λ is 0 for {idle:,}."
    return f"{text} The largest residual is {number(np.fmax.reduce(np.abs(residuals)), 2)}."
