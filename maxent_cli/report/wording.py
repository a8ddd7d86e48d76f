"""Numbers, values and names as people read them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from maxent_cli.diagnostics import Diagnostic, Position, listed

if TYPE_CHECKING:
    from maxent_cli.results.solution import Solution

ABSENT = "–"
SUBSCRIPTS = "₁₂₃₄₅₆"
MC_ERROR_KEY = "± is one standard error of the Monte Carlo estimate."
ENTROPY_NAMES = {
    "shannon": "entropy",
    "differential": "differential entropy",
    "conditional": "conditional entropy",
    "fermi-dirac": "Fermi–Dirac entropy",
    "bose-einstein": "Bose–Einstein entropy",
}


def number(value: float | None, digits: int = 4) -> str:
    """A number to `digits` significant digits, but with every digit before the point while those are few."""
    if value is None or math.isnan(value):
        return ABSENT
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 10**digits <= abs(value) + 0.5 < 1e12:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def precise(value: float | None) -> str:
    """A number to six digits, or more where it takes them to tell 1000000001.5 from 1000000002."""
    if value is None or not 1e4 <= abs(value) < 1e12:
        return number(value, 6)
    return number(value, len(f"{abs(value):.0f}") + 2)


def distinct_numbers(values: Sequence[float], digits: int = 4) -> list[str]:
    """Numbers to `digits` digits of their distance apart: 1000000.001 ± 0.002 is not three times 1e6."""
    finite = [value for value in values if math.isfinite(value)]
    span = max(finite, default=0) - min(finite, default=0)
    if span > 0:
        digits += max(math.floor(math.log10(max(map(abs, finite)) / span)), 0)
    # What is left of a zero by rounding, such as a symmetric density's median.
    straddles = span > 0 and min(finite) < 0 < max(finite)
    return [number(0.0 if straddles and abs(value) < 1e-9 * span else value, min(digits, 15)) for value in values]


def percent(share: float) -> str:
    """A share as a percentage, never rounded up to all nor down to nothing."""
    return "over 99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{number(100 * share, 3)}%"


def decimals(value: float | None, places: int = 4) -> str:
    """A number to a fixed number of places, so that a column lines up, unless that would hide it."""
    if value is None or value == 0 or not 10 ** (1 - places) <= abs(value) < 1e6:
        return number(value)
    return f"{value:.{places}f}"


def to_error(value: float | None, error: float | None, exact: Callable[[float | None], str] = decimals) -> str:
    """An estimate, to the place of its error's first digit, or of the second where the first is 1 or 2.

    A value without an error is written by `exact`.
    """
    if value is None or not (error and error > 0 and math.isfinite(value)):
        return exact(value)
    places = -math.floor(math.log10(error / 3))
    return f"{round(value, places):z.{max(places, 0)}f}"


def with_error(value: float, error: float | None, exact: Callable[[float | None], str] = decimals) -> str:
    """An estimate as `to_error` writes it, followed by ± and the error if there is one."""
    return to_error(value, error, exact) + (f" ± {to_error(error, error)}" if error and error > 0 else "")


def information_text(amount: float | None) -> str:
    """Nats or bits. They are sums of terms near 1, so what is under 1e-14 is rounding."""
    return decimals(0.0 if amount and abs(amount) < 1e-14 else amount)


def value_text(value: object) -> str:
    """An outcome's or a param's value, as it would be typed."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return number(value, 15)
    return ABSENT if value is None else str(value)


def location(at: Position) -> str:
    """A position as file:line:column."""
    return ":".join(str(part) for part in (at.file, at.line, at.line and at.column) if part is not None)


def explanation(diagnostic: Diagnostic) -> list[str]:
    """The message, the hint and the other lines involved, for formats that cannot show the source."""
    lines = [diagnostic.message, *(diagnostic.hint or "").split("\n")]
    if diagnostic.related:
        lines.append(f"see also {listed(dict.fromkeys(map(location, diagnostic.related)))}")
    return [each for each in lines if each]


def swept_value(solution: Solution) -> float | str | bool | None:
    """The swept param's value, if this is a point of a sweep."""
    return solution.params.get(solution.swept) if solution.swept else None


def sweep_point(solution: Solution) -> str | None:
    """Which point of a sweep this is, as in `mean = 2`."""
    value = swept_value(solution)
    return None if value is None else f"{solution.swept} = {value_text(value)}"


def case_name(solution: Solution) -> str | None:
    """Which of its problem's solutions this is: the row of `each`, and the point of a sweep."""
    row = f"{solution.zone.zones.id_column} = {solution.each}" if solution.zone else None
    return ", ".join(filter(None, (row, sweep_point(solution)))) or None


def at_sweep_point(diagnostic: Diagnostic, solution: Solution) -> Diagnostic:
    """The diagnostic, saying which point of a sweep or row of `each` it is about."""
    point = case_name(solution)
    return replace(diagnostic, message=f"at {point}: {diagnostic.message}") if point else diagnostic


def problem_name(solution: Solution) -> str:
    """The title, or else the file."""
    return solution.title or solution.file or "problem"


def status_text(solution: Solution) -> str:
    """The status in words."""
    return str(solution.status).replace("_", " ") + (" on the boundary" if solution.boundary else "")
