"""Outcomes with their limits, and a distribution planted inside them, on a face, or just beyond one."""

import math
from fractions import Fraction

import numpy as np

from tests.soak.polytope import exact
from tests.soak.problem import Problem

PLACES = ("inside", "face", "near", "beyond", "barely-beyond")


def outcomes(random: np.random.Generator, size: int, kind: str) -> Problem:
    """`kind` is the kind of entropy."""
    prior = exact(random.integers(1, 10, size) if random.random() < 0.6 else np.ones(size, int))
    if size > 4 and random.random() < 0.15:
        prior[random.integers(size)] *= 0
    lower, upper, keys = 0 * prior, np.where(prior > 0, math.inf, 0 * prior), {}
    if kind == "tiny-prior":
        tiny = random.random(size) < 0.3
        prior *= [Fraction(1, 10 ** int(power)) for power in tiny * random.choice([5, 20, 100, 300], size)]
    elif kind == "capped":
        ratios = {"min": Fraction(int(random.integers(1, 10)), 10), "max": Fraction(int(random.integers(11, 50)), 10)}
        ratios = {end: ratios[end] for end in [["min"], ["max"], ["min", "max"]][random.integers(3)]}
        lower = ratios.get("min", 0) * prior / prior.sum()
        upper = ratios["max"] * prior / prior.sum() if "max" in ratios else upper
        keys = {"weight_ratio": {end: float(ratio) for end, ratio in ratios.items()}}
    elif kind == "fermi-dirac":
        prior *= [1, 10**23][random.integers(2)]
        total = prior.sum() * Fraction(random.choice(["1e-6", "0.1", "0.5", "0.9", "0.999"]))
        upper, keys = prior / total, {"statistics": kind, "total": float(total)}
    elif kind == "bose-einstein":
        keys = {"statistics": kind, "total": float(random.choice([0.01, 5, 1000, 1e9, 6e23]))}
    table = {"q": prior.astype(float)}
    return Problem(kind, prior, lower, upper, {"support": {"table": table}, "prior": "q", "constraints": [], **keys})


def planted(random: np.random.Generator, problem: Problem, scores: np.ndarray, place: str) -> np.ndarray:
    """The face is where the mean of `scores` is highest."""
    face = _mix(random, [_vertex(random, problem, scores) for _ in range(random.integers(1, 6))])
    spare = 1 - problem.lower.sum()
    room = np.minimum(problem.upper - problem.lower, spare)
    centre = problem.lower + room * spare / room.sum()
    inside = _mix(random, [centre, *(_vertex(random, problem, 0 * scores) for _ in range(random.integers(4)))])
    share = {
        "inside": Fraction(int(random.integers(1, 11)), 10),
        "face": 0,
        "near": Fraction(1, 10 ** int(random.integers(3, 9))),
        "beyond": -Fraction(int(random.integers(1, 11)), 10),
        "barely-beyond": -Fraction(1, 10**8),
    }[place]
    if place in ("near", "barely-beyond"):
        # Where the limits leave little room, a share of it would be lost in rounding.
        share /= min(1, max(np.abs(inside - face).sum(), Fraction(1, 1000)))
    return face + share * (inside - face)


def _vertex(random: np.random.Generator, problem: Problem, scores: np.ndarray) -> np.ndarray:
    p = problem.lower.copy()
    for outcome in np.lexsort((random.random(problem.size), -scores.astype(float))):
        p[outcome] += min(problem.upper[outcome] - p[outcome], 1 - p.sum())
    return p


def _mix(random: np.random.Generator, points: list[np.ndarray]) -> np.ndarray:
    weights = exact(random.integers(1, 6, len(points)))
    return weights @ np.array(points) / weights.sum()
