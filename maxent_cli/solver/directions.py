"""Carrying a direction in λ that holds on a face over to the whole support."""

from collections.abc import Callable, Iterator

from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.settings import MIXING_WEIGHTS


def mixes(outer: Floats, inner: Floats, largest_score: Callable[[Floats], float]) -> Iterator[Floats]:
    """The inner direction with ever more of the outer."""
    outer_size, inner_size = largest_score(outer), largest_score(inner)
    return (weight * (inner_size or 1) / outer_size * outer + inner for weight in MIXING_WEIGHTS)
