"""Each constraint's multiplier, target, achieved value and residual."""

import math

import numpy as np
from rich.text import Text

from maxent_cli.report.highlights import reweights_a_sample, strongest
from maxent_cli.report.text.layout import ACCENT, QUIET, Cell, asides, grid, styled
from maxent_cli.report.verdict import MARGIN_NOTE
from maxent_cli.report.wording import ABSENT, decimals, number, precise
from maxent_cli.results.solution import Constraints, Solution

# Up to the first number, all are shown; past it, the second.
MOST, SOME = 30, 15


def constraint_lines(solution: Solution, width: int) -> list[Text]:
    constraints = solution.constraints
    if constraints is None or not len(constraints):
        return []
    whole = len(constraints) <= MOST
    shown = np.arange(len(constraints)) if whole else strongest(constraints, SOME)
    columns: dict[str, list[Cell]] = {
        "constraint": [constraints.names[index] for index in shown.tolist()],
        "λ": [styled(multiplier_text(value), ACCENT) for value in constraints.multipliers[shown]],
    }
    if constraints.before and reweights_a_sample(solution):
        columns["before"] = [precise(value) for value in constraints.before()[shown]]
    columns["target"] = [_target(constraints, index) for index in shown]
    columns["after" if "before" in columns else "achieved"] = [precise(value) for value in constraints.achieved[shown]]
    columns["residual"] = [styled(number(value, 2), QUIET) for value in constraints.residual[shown]]
    lines = grid(list(columns), zip(*columns.values(), strict=True), "<" + ">" * (len(columns) - 1), width)
    remarks = [] if whole else [_left_out(constraints)]
    remarks += [f"{each.message}." for each in solution.diagnostics if each.code == MARGIN_NOTE]
    return [*lines, *(text for remark in remarks for text in asides(remark, width))]


def multiplier_text(multiplier: float) -> str:
    return "±∞" if math.isnan(multiplier) else decimals(multiplier)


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


def _left_out(constraints: Constraints) -> str:
    text = f"The {SOME} strongest of {len(constraints):,} constraints; --json lists them all."
    if idle := int(np.count_nonzero(constraints.multipliers == 0)):
        text += f" λ is 0 for {idle:,}."
    return f"{text} The largest residual is {number(np.fmax.reduce(np.abs(constraints.residual)), 2)}."
