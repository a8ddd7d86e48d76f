"""Textbook distributions, recognised by the shape of the fitted exponent however the constraints were spelt.

A family is a list of terms, such as x and log x for the gamma. It fits if a least-squares mix of them gives the log
density at every node, and the coefficients then give its parameters.
"""

import math
from collections.abc import Iterator

import numpy as np

from maxent_cli.backends.figures import Family
from maxent_cli.backends.quadrature.integration.nodes import SMALLEST, Nodes
from maxent_cli.language.functions import log_factorial
from maxent_cli.model.support.domains import Interval
from maxent_cli.solver.arrays import Floats

# A family's formula must fit the log density to this, plus rounding, at more nodes than any family has terms.
_MISFIT = 1e-8
_FORMULA_ROUNDING = 1e-14
_FEWEST_NODES = 5
# A term that moves the log density by less than this is absent, and a location below this share of the scale is 0.
_LEAST_TERM = 1e-3
_LOCATION_ROUNDING = 1e-11


def _named(name: str, call: str, parameters: dict[str, float], **arguments: float) -> Family:
    written = ", ".join(f"{key}={value + 0.0:.10g}" for key, value in arguments.items())
    return Family(
        name, {key: float(value) + 0.0 for key, value in parameters.items()}, f"scipy.stats.{call}({written})"
    )


def normal(mean: float, sd: float) -> Family:
    return _named("normal", "norm", {"mean": mean, "sd": sd}, loc=mean, scale=sd)


def recognise(interval: Interval, nodes: Nodes, p: Floats) -> Family | None:
    """The family of the law that puts these probabilities on a rule, if it has one."""
    held = p > SMALLEST
    return next(_candidates(interval, nodes.take(held), p[held]), None) if held.sum() >= _FEWEST_NODES else None


def _candidates(interval: Interval, nodes: Nodes, p: Floats) -> Iterator[Family]:
    low, high, log_density = interval.low, interval.high, np.log(p) - nodes.log_weight
    shift, loc = ({"shift": low}, {"loc": low}) if low else ({}, {})

    def above(origin: float) -> Floats:
        return np.asarray(nodes.base[0] - origin + nodes.offset[0])

    def slopes(*terms: Floats, less: Floats | float = 0.0) -> list[float]:
        """The terms' coefficients, if they and a constant give the log density less `less`. If not, there are none."""
        rows = np.array([log_density - less, *terms])
        rows -= rows.mean(axis=1, keepdims=True)
        sizes = np.maximum(np.abs(rows[1:]).max(axis=1), SMALLEST)
        found = np.linalg.lstsq(rows[1:].T / sizes, rows[0])[0] / sizes
        noise = (_MISFIT + _FORMULA_ROUNDING * np.abs(less).max()) * (1 + np.ptp(log_density))
        return list(found) if np.abs(found @ rows[1:] - rows[0]).max() <= noise else []

    if interval.step == 1 and math.isfinite(low):
        if found := slopes(count := above(0)):
            chance = -math.expm1(found[0])
            yield _named("geometric", "geom", {"p": chance, **shift}, p=chance, loc=low - 1)
        if found := slopes(count, less=-log_factorial(count)):
            mean = math.exp(found[0])
            yield _named("poisson", "poisson", {"mean": mean, **shift}, mu=mean, **loc)
    elif interval.step:
        return
    elif math.isfinite(high - low):
        ends, placing = {"low": low, "high": high}, {"loc": low, "scale": high - low}
        if np.ptp(log_density) <= _MISFIT:
            yield _named("uniform", "uniform", ends, **placing)
        if found := slopes(np.log(above(low)), np.log(-above(high))):
            shapes = {"a": found[0] + 1, "b": found[1] + 1}
            ends, placing = ({}, {}) if (low, high) == (0, 1) else (ends, placing)
            yield _named("beta", "beta", shapes | ends, **shapes, **placing)
    elif math.isfinite(low):
        logs = np.log(x := above(low))
        if (found := slopes(x)) and (rate := -found[0]) > 0:
            yield _named("exponential", "expon", {"rate": rate, "scale": 1 / rate, **shift}, **loc, scale=1 / rate)
        if (found := slopes(x, logs)) and (rate := -found[0]) * x.max() > _LEAST_TERM:
            parameters = {"shape": found[1] + 1, "rate": rate, "scale": 1 / rate, **shift}
            yield _named("gamma", "gamma", parameters, a=found[1] + 1, **loc, scale=1 / rate)
        centred = logs - logs.mean()
        if (found := slopes(centred, centred**2, less=-logs)) and found[1] * np.ptp(logs) ** 2 < -_LEAST_TERM:
            sigma = math.sqrt(-0.5 / found[1])
            mu = _tidy(logs.mean() + found[0] * sigma**2, sigma)
            yield _named(
                "lognormal", "lognorm", {"mu": mu, "sigma": sigma, **shift}, s=sigma, **loc, scale=math.exp(mu)
            )
    elif math.isinf(high):
        mean = float(p @ above(0))
        mean += float(p @ above(mean))  # the first sum loses digits to a far mean
        if (found := slopes(x := above(mean), x**2)) and found[1] < 0:
            sd = math.sqrt(-0.5 / found[1])
            yield normal(_tidy(mean, sd), sd)
        if (found := slopes(np.abs(x))) and (scale := -1 / found[0]) > 0:
            mean = _tidy(mean, scale)
            yield _named("laplace", "laplace", {"location": mean, "scale": scale}, loc=mean, scale=scale)


def _tidy(location: float, scale: float) -> float:
    return 0.0 if abs(location) < _LOCATION_ROUNDING * scale else location
