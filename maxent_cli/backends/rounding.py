"""Each target's *radius*: how far the rounding of the typed numbers may have moved a column's mean against its ends.

The radius is `ROUNDING` × the size of whatever was rounded, and at least the last digit of the target t:

    E[f] = t             |t| or the column's centre; or f's largest value, if f is a sum whose terms may have cancelled
    E[f | c] = t         |t|, as a worst case: the column is (f − t) × c, whose rounding shrinks with the chance of c
    E[a] / E[b] = t      as for the sum a − t b, but as a worst case, since both means may be tiny
    a spread             as for E[f], plus what the rounding of its means does to it

Where t and the ends of f's range are whole numbers, nothing was rounded.
"""

import numpy as np

from maxent_cli.language.rounding import is_whole
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask

# A larger conditional mean has so few digits left for a fraction that it may be whole only by rounding.
_SURELY_WHOLE = 1e9


def target_rounding(
    constraints: ConstraintSet, centres: Floats, ranges: Floats, *, is_finite: bool = True
) -> tuple[Floats, Mask]:
    """Each column's radius, and whether that is only a worst case.

    `ranges` is 2 × k: the columns' least values, and their greatest. The nodes of a continuum are not `is_finite`.
    """
    ends = np.array(constraints.ends[:2])
    is_rounded = np.isfinite(ends) & ~is_whole(ends)
    sizes, is_worst_case = np.where(is_rounded, np.abs(ends), 0).max(axis=0), np.zeros(len(centres), bool)
    has_fractions = ~(is_whole(ranges[0]) & is_whole(ranges[1]))
    for claim, _, columns in constraints.claims():
        if claim.condition:
            end = _nearer_end(claim)
            is_exact = is_whole(np.array(end)) and end < _SURELY_WHOLE and not has_fractions[columns[:1]].any()
            sizes[columns], is_worst_case[columns] = 0.0 if is_exact else end, True
        elif columns and (sizes[column := columns[0]] or claim.sigma or has_fractions[column]):
            sizes[column] = max(_nearer_end(claim), abs(centres[column]))
            if claim.subject.kind == "sum" and is_finite:
                sizes[column] = max(sizes[column], *np.abs(ranges[:, column]))
            is_worst_case[column] = claim.divisor is not None
    if spreads := [(claim, row, columns) for claim, row, columns in constraints.claims() if claim.needs]:
        # A spread is centred on its means, and their rounding moves it in proportion to the distance from them.
        shares, widths = np.zeros(len(constraints)), np.ptp(ranges, axis=0)
        np.maximum.at(shares, constraints.row_of_column, sizes / np.where(widths > 0, widths, np.inf))
        shares[[row for _, row, _ in spreads]] = 0  # an SD is no centre
        for claim, _, columns in spreads:
            most = np.abs(ranges[:, columns]).max(axis=0)
            typical = {"Cov": most, "Corr": claim.unit}.get(claim.kind, _nearer_end(claim))
            sizes[columns] += 4 * np.sqrt(most) * np.sqrt(typical) * shares[list(claim.needs)].sum()
            is_worst_case[columns] |= claim.kind == "Cov"
    # A target may be whole only because float64 has no digits left for its fraction, as with 1 − 1e-20. Only 0 is
    # exact.
    nearest = np.maximum(np.abs(centres), np.nan_to_num(np.abs(ends).min(axis=0), posinf=0))
    return np.maximum(ROUNDING * sizes, np.spacing(nearest) * (nearest > 0)), is_worst_case


def _nearer_end(claim: Claim) -> float:
    """The size of the end that is nearer to 0. The solver allows for the far one's rounding by itself."""
    return min(abs(claim.as_mean(claim.low)), abs(claim.as_mean(claim.high)))
