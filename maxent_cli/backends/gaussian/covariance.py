"""Covariance matrices of which only some entries are known, the others being NaN.

A *clique* is a set of variables whose entries are all known.
"""

from collections.abc import Iterator

import numpy as np

from maxent_cli.solver.arrays import Floats

# An eigenvalue of a correlation matrix below this is rounding, as is a miss below this share of an entry's scale.
ROUNDING_LEVEL = 1e-14
# Proportional fitting converges linearly. One this slow is near a singular matrix, which the general search handles.
_MOST_SWEEPS = 3000


def _is_definite(matrix: Floats, members: list[int]) -> bool:
    block = matrix[np.ix_(members, members)]
    spreads = np.sqrt(np.diag(block))
    return bool((spreads > 0).all() and np.linalg.eigvalsh(block / np.outer(spreads, spreads))[0] > ROUNDING_LEVEL)


def _cliques(known: Floats) -> Iterator[list[int]]:
    """Cliques that between them hold every known entry, among the variables whose variances are known."""
    linked = ~np.isnan(known + np.diag(known) + np.diag(known)[:, None])
    covered = ~linked
    for first, second in np.argwhere(np.triu(linked)).tolist():
        if not covered[first, second]:
            members = list({first, second})
            for other in range(len(known)):
                if other not in members and linked[other, members].all():
                    members.append(other)
            covered[np.ix_(members, members)] = True
            yield sorted(members)


def indefinite_block(known: Floats) -> list[int] | None:
    """A clique that admits no density, though any part of it does. None if there is no such clique."""
    for members in _cliques(known):
        if not _is_definite(known, members):
            for member in members[::-1]:
                fewer = [other for other in members if other != member]
                members = fewer if fewer and not _is_definite(known, fewer) else members
            return members
    return None


def room_for(known: Floats, members: list[int], first: int, second: int) -> tuple[float, float]:
    """The range that one entry of such a block could have instead: a partial correlation lies within ±1."""
    rest, ends = [member for member in members if member not in (first, second)], [first, second]
    across = known[rest][:, ends]
    explained = across.T @ np.linalg.solve(known[rest][:, rest], across)
    middle, room = explained[0, 1], np.sqrt(np.prod(np.diag(known)[ends] - np.diag(explained)))
    return (middle, np.inf) if first == second else (middle - room, middle + room)


def completed(known: Floats) -> Floats | None:
    """The completion of greatest determinant, whose inverse is 0 at the gaps (Dempster 1972), or None if none is found.

    Each clique in turn is given its known entries, and the other variables keep their regression on it (Speed and
    Kiiveri 1986). Every variance must be known, and every clique positive definite.
    """
    variances, cliques = np.diag(known), list(_cliques(known))
    covariance, scale = np.diag(variances), np.sqrt(np.outer(variances, variances))
    for _ in range(_MOST_SWEEPS):
        for members in cliques:
            block = np.ix_(members, members)
            regression = np.linalg.solve(covariance[block], covariance[members])
            covariance += regression.T @ (known[block] - covariance[block]) @ regression
        if np.nanmax(np.abs(covariance - known) / scale) < ROUNDING_LEVEL:
            return np.where(np.isnan(known), (covariance + covariance.T) / 2, known)
    return None
