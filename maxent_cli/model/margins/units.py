"""A margin's typed amounts as shares of the population: which unit they are in, and how they are made to sum."""

import numpy as np

from maxent_cli.diagnostics import Findings, Position, invalid
from maxent_cli.language.writing import write_number
from maxent_cli.solver.arrays import Floats

_MOST_RESCALING = 0.02


def unit_of(
    amounts: Floats, last_digits: Floats, kept: float, totals: list[float], what: str, at: Position, findings: Findings
) -> float:
    """What the whole is in the target's units: 1, 100 or one of `totals`, of which the first is the problem's.

    `kept` is the share of the levels marked `observed`. The typed ones may sum to the whole, or to the rest.
    """
    typed = float(np.sum(amounts))
    gap, unit, expected = min(
        (abs(typed / (whole * part) - 1), whole, whole * part)
        for whole in (1.0, 100.0, *totals)
        for part in {1, 1 - kept}
        if whole * part > 0
    )
    if gap > 1e-9:
        sums = f"the targets of {what} sum to {write_number(typed, 10)}"
        if gap >= _MOST_RESCALING or abs(typed - expected) > last_digits.sum() / 2 * (1 + 1e-9):
            raise invalid("margin", sums, at, _allowed_sums(kept, totals))
        rescaled = f"{sums}, within their rounding, and were rescaled to {write_number(expected, 10)}"
        findings.note("rescaled", rescaled, at)
    return unit


def _allowed_sums(kept: float, totals: list[float]) -> str:
    hint = f"they must sum to 1, to 100, or to `total` ({write_number(totals[0], 10) if totals else 'not set'})"
    if len(totals) > 1:
        hint += f", or to this group's part of it ({write_number(totals[1], 10)})"
    if kept:
        hint += f", or to the {100 * (1 - kept):.4g}% of that which the `observed` levels leave"
    return hint
