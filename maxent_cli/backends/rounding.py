"""How much rounding the typed numbers leave in each column's target."""

import numpy as np

from maxent_cli.language.rounding import is_whole
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask


def target_rounding(
    constraints: ConstraintSet, centres: Floats, ranges: Floats, *, is_finite: bool = True
) -> tuple[Floats, Mask]:
    """And where that is only an upper bound. `ranges` has a row of least values, and one of greatest."""
    low, high, _ = constraints.ends
    inexact = ~(is_whole(ranges[0]) & is_whole(ranges[1]))
    ends = np.array([low, high])
    is_rounded = np.isfinite(ends) & ~is_whole(ends)
    sizes, is_worst_case = np.where(is_rounded, np.abs(ends), 0).max(axis=0), np.zeros(len(low), bool)
    claims = [(claim, columns) for claim, _, columns in constraints.claims() if columns]
    for claim, columns in claims:
        first, end = columns[0], min(abs(claim.as_mean(claim.low)), abs(claim.as_mean(claim.high)))
        if claim.condition:
            sizes[columns], is_worst_case[columns] = (
                end * (not is_whole(np.array(end)) or inexact[first]),
                True,
            )
        elif sizes[first] or claim.sigma or inexact[first]:
            # The solver allows for the rounding of a far end by itself, in proportion to its distance.
            sizes[first] = max(end, abs(centres[first]))
            if claim.subject.kind == "sum" and is_finite:  # its terms may have cancelled
                sizes[first] = max(sizes[first], *np.abs(ranges[:, first]))
    # A spread is centred on its means, and their rounding moves it in proportion to the distance from them.
    shares, widths = np.zeros(len(constraints)), np.ptp(ranges, axis=0)
    np.maximum.at(shares, constraints.row_of_column, sizes / np.where(widths > 0, widths, np.inf))
    shares[[row for claim, row, _ in constraints.claims() if claim.needs]] = 0  # an SD is no centre
    for claim, columns in claims:
        if claim.needs:
            most = np.abs(ranges[:, columns]).max(axis=0)
            variance = min(abs(claim.as_mean(end)) for end in (claim.low, claim.high))
            typical = {"Cov": most, "Corr": claim.unit}.get(claim.kind, variance)
            sizes[columns] += 4 * np.sqrt(most) * np.sqrt(typical) * shares[list(claim.needs)].sum()
            is_worst_case[columns] |= claim.kind == "Cov"
    # A target may be whole only because float64 has no digits left for its fraction, as with 1 − 1e-20. Only 0 is
    # exact.
    nearest = np.maximum(np.abs(centres), np.nan_to_num(np.abs(ends).min(axis=0), posinf=0))
    return np.maximum(ROUNDING * sizes, np.spacing(nearest) * (nearest > 0)), is_worst_case
