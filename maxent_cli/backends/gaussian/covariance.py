"""Covariance matrices of which only some entries are known, the others being NaN."""

import numpy as np

from maxent_cli.backends.gaussian import settings
from maxent_cli.solver.arrays import Floats


def _is_definite(matrix: Floats) -> bool:
    diagonal = np.diag(matrix)
    return bool(
        (diagonal > 0).all()
        and np.linalg.eigvalsh(matrix / np.sqrt(np.outer(diagonal, diagonal)))[0] > settings.ROUNDING_LEVEL
    )


def _cliques(known: Floats) -> list[list[int]]:
    """Sets of variables whose entries are all known, which between them hold every known entry."""
    linked, cliques = ~np.isnan(known), []
    covered = ~linked
    for first, second in np.argwhere(np.triu(linked)).tolist():
        if not covered[first, second]:
            members = list({first, second})
            for other in range(len(known)):
                if other not in members and linked[other, other] and linked[other, members].all():
                    members.append(other)
            covered[np.ix_(members, members)] = True
            cliques.append(sorted(members))
    return cliques


def completed(known: Floats) -> Floats | None:
    """The completion of greatest determinant, whose inverse is 0 at the gaps (Dempster 1972), a clique at a time."""
    if np.isnan(np.diag(known)).any():
        return None
    blocks = [np.ix_(members, members) for members in _cliques(known)]
    if not all(_is_definite(known[block]) for block in blocks):
        return None
    covariance, scale = np.diag(np.diag(known)), np.sqrt(np.outer(np.diag(known), np.diag(known)))
    for _ in range(settings.MOST_SWEEPS):
        for block in blocks:
            regression = np.linalg.solve(covariance[block], covariance[block[0][:, 0]])
            covariance = covariance + regression.T @ (known[block] - covariance[block]) @ regression
        if np.nanmax(np.abs(covariance - known) / scale) < settings.ROUNDING_LEVEL:
            filled = np.where(np.isnan(known), (covariance + covariance.T) / 2, known)
            return filled if _is_definite(filled) else None
    return None


def smallest_indefinite_block(known: Floats) -> list[int] | None:
    """Variables whose entries are all known and admit no density, though those of any fewer do."""
    for members in _cliques(known):
        if np.isnan(block := known[np.ix_(members, members)]).any() or _is_definite(block):
            continue
        for member in members[::-1]:
            fewer = [other for other in members if other != member]
            members = fewer if fewer and not _is_definite(known[np.ix_(fewer, fewer)]) else members
        return members
    return None


def room_for(known: Floats, members: list[int], first: int, second: int) -> tuple[float, float]:
    """The range that one entry of such a block could have instead."""
    rest, ends = [member for member in members if member not in (first, second)], [first, second]
    explained = known[np.ix_(ends, rest)] @ np.linalg.solve(known[np.ix_(rest, rest)], known[np.ix_(rest, ends)])
    middle, room = float(explained[0, 1]), float(np.sqrt(np.prod(np.diag(known)[ends] - np.diag(explained))))
    return (middle, np.inf) if first == second else (middle - room, middle + room)
