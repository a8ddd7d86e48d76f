"""Newton's path, a line a step."""

import numpy as np
from rich.text import Text

from maxent_cli.report.text.layout import ACCENT, QUIET, Cell, asides, grid, styled
from maxent_cli.report.wording import ABSENT, number
from maxent_cli.results.solution import Solution

_SUBSCRIPTS = "₁₂₃₄₅₆"
# Enough to watch the correct digits double from step to step.
_DUAL_DIGITS, _MULTIPLIER_DIGITS = 12, 6


def trace_lines(solution: Solution, width: int) -> list[Text]:
    trace, constraints = solution.solver and solution.solver.trace, solution.constraints
    if not trace or constraints is None:
        return []
    # A fixed multiplier is no unknown, and has no target.
    shown = [row for row in range(len(trace[0].multipliers)) if not np.isnan(constraints.low[row])]
    titles = ["λ"] if len(shown) == 1 else [f"λ{_SUBSCRIPTS[row]}" for row in shown]
    steps = np.cumsum([line.step is not None for line in trace]).tolist()
    rows: list[list[Cell]] = [
        [
            str(step),
            f"{line.dual:#.{_DUAL_DIGITS}g}",
            number(line.residual, 2),
            ABSENT if line.step is None else number(line.step, 2),
            *(styled(f"{line.multipliers[row]:.{_MULTIPLIER_DIGITS}g}", ACCENT) for row in shown),
        ]
        for step, line in zip(steps, trace, strict=True)
    ]
    header, *table = grid(["step", "dual", "residual", "length", *titles], rows, ">" * (4 + len(shown)), width)
    lines = [*asides(_what_is_minimised(solution), width), Text(), header]
    for line, text in zip(trace, table, strict=True):
        lines += [styled(f"  – {line.note}", QUIET), text] if line.note else [text]
    return lines


def _what_is_minimised(solution: Solution) -> str:
    constraints = solution.constraints
    assert constraints is not None
    noise = " + Σ σ²λ²/2" if (constraints.sigma > 0).any() else ""
    ends = (
        ", where t is the end of each interval that λ's sign picks"
        if (constraints.low < constraints.high).any()
        else ""
    )
    return f"Minimising the dual, log Z(λ) − λ·t{noise}{ends}."
