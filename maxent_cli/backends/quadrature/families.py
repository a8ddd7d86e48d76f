"""Textbook distributions, recognised by the shape of the fitted exponent however the constraints were spelt."""

import math
from collections.abc import Iterator

import numpy as np

from maxent_cli.backends.figures import Family
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.language.functions import log_factorial
from maxent_cli.model.support.domains import Interval
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats


def named(name: str, call: str, parameters: dict[str, float], **arguments: float) -> Family:
    written = ", ".join(f"{key}={value + 0.0:.10g}" for key, value in arguments.items())
    return Family(
        name, {key: float(value) + 0.0 for key, value in parameters.items()}, f"scipy.stats.{call}({written})"
    )


def normal(mean: float, sd: float) -> Family:
    return named("normal", "norm", {"mean": mean, "sd": sd}, loc=mean, scale=sd)


@frozen
class _Shape:
    """The log density at the nodes that have any mass."""

    base: Floats
    offset: Floats
    logs: Floats

    def above(self, origin: float) -> Floats:
        return np.asarray(self.base - origin + self.offset)

    def slopes(self, *terms: Floats, less: Floats | float = 0.0) -> list[float] | None:
        """The terms' coefficients, if they and a constant give the log density."""
        rows = np.array([self.logs - less, *terms])
        rows -= rows.mean(axis=1, keepdims=True)
        sizes = np.maximum(np.abs(rows[1:]).max(axis=1), settings.SMALLEST)
        wanted, matrix = rows[0], rows[1:].T / sizes
        found = np.linalg.lstsq(matrix, wanted)[0]
        noise = settings.FAMILY_MISFIT + settings.FAMILY_ROUNDING * float(np.abs(less).max())
        fits = np.abs(matrix @ found - wanted).max() <= noise * (1 + np.ptp(self.logs))
        return (found / sizes).tolist() if fits else None


def recognise(interval: Interval, nodes: Nodes, p: Floats) -> Family | None:
    held = p > settings.SMALLEST
    if held.sum() < settings.FEWEST_FAMILY_NODES:
        return None
    shape = _Shape(nodes.base[0, held], nodes.offset[0, held], np.log(p[held]) - nodes.log_weight[held])
    return next(_candidates(interval, shape, p[held]), None)


def _candidates(interval: Interval, shape: _Shape, p: Floats) -> Iterator[Family]:
    low, high = interval.low, interval.high
    if interval.step:
        if interval.step == 1 and math.isfinite(low):
            yield from _counts(shape, low)
    elif math.isfinite(high - low):
        yield from _bounded(shape, low, high)
    elif math.isfinite(low):
        yield from _half_line(shape, low)
    elif math.isinf(high):
        yield from _line(shape, p)


def _counts(shape: _Shape, low: float) -> Iterator[Family]:
    count, shift = shape.above(0), {"shift": low} if low else {}
    if found := shape.slopes(count):
        chance = -math.expm1(found[0])
        yield named("geometric", "geom", {"p": chance, **shift}, p=chance, loc=low - 1)
    if found := shape.slopes(count, less=-log_factorial(count)):
        mean = math.exp(found[0])
        yield named("poisson", "poisson", {"mean": mean, **shift}, mu=mean, **({"loc": low} if low else {}))


def _bounded(shape: _Shape, low: float, high: float) -> Iterator[Family]:
    ends = {"low": low, "high": high}
    if np.ptp(shape.logs) <= settings.FAMILY_MISFIT:
        yield named("uniform", "uniform", ends, loc=low, scale=high - low)
    if found := shape.slopes(np.log(shape.above(low)), np.log(-shape.above(high))):
        a, b = found[0] + 1, found[1] + 1
        is_standard = (low, high) == (0, 1)
        placing = {} if is_standard else {"loc": low, "scale": high - low}
        yield named("beta", "beta", {"a": a, "b": b, **({} if is_standard else ends)}, a=a, b=b, **placing)


def _half_line(shape: _Shape, low: float) -> Iterator[Family]:
    x, logs = shape.above(low), np.log(shape.above(low))
    shift, loc = ({"shift": low}, {"loc": low}) if low else ({}, {})
    if (found := shape.slopes(x)) and found[0] < 0:
        yield named(
            "exponential", "expon", {"rate": -found[0], "scale": -1 / found[0], **shift}, **loc, scale=-1 / found[0]
        )
    if (found := shape.slopes(x, logs)) and found[0] * x.max() < -settings.LEAST_FAMILY_TERM:
        a, scale = found[1] + 1, -1 / found[0]
        yield named("gamma", "gamma", {"shape": a, "rate": -found[0], "scale": scale, **shift}, a=a, **loc, scale=scale)
    centred = logs - logs.mean()
    if (found := shape.slopes(centred, centred**2, less=-logs)) and found[1] * np.ptp(
        logs
    ) ** 2 < -settings.LEAST_FAMILY_TERM:
        sigma = math.sqrt(-0.5 / found[1])
        mu = _tidy(logs.mean() + found[0] * sigma**2, sigma)
        yield named("lognormal", "lognorm", {"mu": mu, "sigma": sigma, **shift}, s=sigma, **loc, scale=math.exp(mu))


def _line(shape: _Shape, p: Floats) -> Iterator[Family]:
    rough = float(p @ shape.above(0))
    mean = rough + float(p @ shape.above(rough))
    x = shape.above(mean)
    if (found := shape.slopes(x, x**2)) and found[1] < 0:
        sd = math.sqrt(-0.5 / found[1])
        yield normal(_tidy(mean, sd), sd)
    if (found := shape.slopes(np.abs(x))) and found[0] < 0:
        scale = -1 / found[0]
        yield named(
            "laplace", "laplace", {"location": _tidy(mean, scale), "scale": scale}, loc=_tidy(mean, scale), scale=scale
        )


def _tidy(location: float, scale: float) -> float:
    return 0.0 if abs(location) < settings.LOCATION_ROUNDING * scale else float(location)
