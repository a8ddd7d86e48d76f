"""The lowest and highest value that the hard targets allow a moment, for conflicts and for `--bounds`."""

import math
from contextlib import suppress
from typing import Final

from maxent_cli.backends.answer import Bounds
from maxent_cli.backends.driver.problem import Extremes, FeasibleSet, Undecidable, Vertex
from maxent_cli.language.rounding import difference
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.solver.arrays import Floats

# Dinkelbach's method visits a new vertex in each round, and takes under ten in practice.
_MOST_ROUNDS: Final = 60
# The linear program cannot tell a rarer condition from an impossible one.
_LEAST_CHANCE: Final = 1e-11
# An end below this share of its terms is the program's rounding of 0.
_END_NOISE: Final = 1e-13


def range_of(problem: FeasibleSet, subject: Node | int, condition: Node | None) -> Bounds | None:
    """The range of E[subject | condition], or None if the condition cannot hold. It may raise `Undecidable`.

    A problem on a boundary should be on its faces: off them, rounding would let a ratio reach outcomes that are held.
    """
    return span_of(problem.extremes(subject, condition))


def range_of_form(problem: FeasibleSet, form: LinearForm) -> Bounds | None:
    """The range of a linear mix of moments, or of one conditional moment. None if it cannot be established."""
    with suppress(Undecidable):
        return form_span(form, range_of(problem, *moment_of(form)))
    return None


def moment_of(form: LinearForm) -> tuple[Node, Node | None]:
    """The subject and condition of the one moment whose range gives a form's."""
    return (form.feature(), None) if form.is_plain else (form.terms[0][1].args[0], form.terms[0][1].condition)


def form_span(form: LinearForm, span: Bounds | None) -> Bounds | None:
    """A form's range, from that of `moment_of` it."""
    if span is None:
        return None
    low, high = sorted((1.0 if form.is_plain else form.terms[0][0]) * end + form.offset for end in span)
    return low, high


def span_of(extremes: Extremes) -> Bounds | None:
    """The range of the moment that these extremes stand for."""
    values, chance, maximise = extremes
    if chance is None:
        low, high = sorted(sign * _highest_mean(extremes, sign * values) + 0.0 for sign in (-1, 1))
        return low, high
    if not _has_a_chance(start := maximise(chance), chance):
        return None
    low, high = (sign * _highest_ratio(extremes, sign * values, chance, start.p) + 0.0 for sign in (-1, 1))
    return low, high


def _has_a_chance(vertex: Vertex, chance: Floats) -> bool:
    """Whether a vertex gives the condition a probability that is more than the program's noise."""
    return bool(vertex.p @ chance > (0 if vertex.is_exact else _LEAST_CHANCE))


def _highest_mean(extremes: Extremes, values: Floats) -> float:
    p, _, highest, _ = extremes.maximise(values)
    return 0.0 if abs(highest) < _END_NOISE * (p @ abs(values)) else highest


def _highest_ratio(extremes: Extremes, values: Floats, chance: Floats, p: Floats) -> float:
    """Dinkelbach's method (1967): r is the highest ratio when no feasible p has p·(values − r × chance) above 0.

    Along a ray, as where the total is free, the ratio tends to the ray's own.
    """
    ratio = float(p @ values / (p @ chance))
    for _ in range(_MOST_ROUNDS):
        # In a plain subtraction, what rounding leaves where the ratio is reached would set the scale of HiGHS' costs.
        best = extremes.maximise(difference(values, ratio * chance))
        if not _has_a_chance(best, chance):
            return math.inf if best.value == math.inf else ratio
        if not (higher := float(best.p @ values / (best.p @ chance))) > ratio:
            return ratio
        ratio = higher
    raise Undecidable
