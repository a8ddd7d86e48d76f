"""Numbers, values and names as people read them."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from maxent_cli.diagnostics import Diagnostic, Position, listed

if TYPE_CHECKING:
    from maxent_cli.analysis.solution import Solution

ABSENT = "–"


def number(value: float | None, digits: int = 4) -> str:
    """To `digits` significant digits, but with every digit before the point while those are few."""
    if value is None or math.isnan(value):
        return ABSENT
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 10**digits <= abs(value) + 0.5 < 1e12:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def decimals(value: float | None, places: int = 4) -> str:
    """To a fixed number of places, so that a column lines up, unless that would hide the value."""
    if value is None or value == 0 or not 10 ** (1 - places) <= abs(value) < 1e6:
        return number(value)
    return f"{value:.{places}f}"


def value_text(value: object) -> str:
    """An outcome's or a param's value, as it would be typed."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return number(value, 15)
    return ABSENT if value is None else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def location(at: Position) -> str:
    return ":".join(str(part) for part in (at.file, at.line, at.line and at.column) if part is not None)


def explanation(diagnostic: Diagnostic) -> list[str]:
    """The message, the hint and the other lines involved, for formats that cannot show the source."""
    lines = [diagnostic.message, *(diagnostic.hint or "").split("\n")]
    if diagnostic.related:
        lines.append(f"see also {listed(dict.fromkeys(map(location, diagnostic.related)))}")
    return [each for each in lines if each]


def swept_value(solution: Solution) -> float | str | bool | None:
    return solution.params.get(solution.swept) if solution.swept else None


def sweep_point(solution: Solution) -> str | None:
    value = swept_value(solution)
    return None if value is None else f"{solution.swept} = {value_text(value)}"


def at_sweep_point(diagnostic: Diagnostic, solution: Solution) -> Diagnostic:
    point = sweep_point(solution)
    return replace(diagnostic, message=f"at {point}: {diagnostic.message}") if point else diagnostic


def problem_name(solution: Solution) -> str:
    return solution.title or solution.file or "problem"
