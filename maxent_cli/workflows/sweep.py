"""The values that `--sweep` gives a param."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.statements import parse_range
from maxent_cli.language.tokens import THOUSANDS_MARK, is_thousands_group
from maxent_cli.language.tree import Node, Source
from maxent_cli.model.resolution.symbols import Symbols
from maxent_cli.model.support.domains import Steps, steps_of
from maxent_cli.workflows.options import SweepPoints

MAX_SWEEP_POINTS = 100_000
# How far from a whole number of steps the end may be: a rounded ratio's error grows with its power.
_LANDING = 1e-9
_TIMES = re.compile(r"\btimes\b")


def sweep_points(written: str | SweepPoints) -> tuple[str, list[str]]:
    """The param and the text of each value, from `name=a..b step s`, `name=a..b times r` or `name=a,b,c`."""
    if not isinstance(written, str):
        return written
    name, _, values = (part.strip() for part in written.partition("="))
    position = Position("--sweep", 1, written.rfind(values) + 1, len(values), written)
    if not name or not values:
        raise invalid("usage", "`--sweep` takes a param and its values", position, "for example, 'mean=2..5 step 0.5'")
    if ".." not in values:
        if any(is_thousands_group(values, at) for at in range(len(values))):
            raise invalid("syntax", THOUSANDS_MARK[0], position, THOUSANDS_MARK[1])
        return name, [value.strip() for value in values.strip("[]").split(",")]
    number, is_geometric = Symbols().number, bool(_TIMES.search(values))
    # Read as a `step`, with a space to keep the positions.
    span = parse_range(Source(_TIMES.sub("step ", values), position, verbatim=True))
    steps = _exponents(span, number) if is_geometric else steps_of(span, number)
    if steps.count > MAX_SWEEP_POINTS:
        message = f"this sweep has {steps.count:.3g} points, past the limit of {MAX_SWEEP_POINTS:,}"
        raise invalid("limit", message, position)
    if not span.args[2:] or not is_geometric:
        return name, [repr(value) for value in steps.values().tolist()]
    first, ratio = (Decimal(repr(number(end))) for end in span.args[::2])
    inner = [f"{float(first * ratio**power):.15g}" for power in range(steps.count - 1)]
    return name, [*inner, repr(number(span.args[1]))]


def _exponents(span: Node, number: Callable[[Node], float]) -> Steps:
    """The powers of the ratio that lead from the first point to the last."""
    first, last, ratio = map(number, span.args)
    if not (np.sign(first) * np.sign(last) > 0 and 0 < ratio != 1):
        raise span.span.error("domain", "with `times`, the ends need one sign, and the ratio must be above 0 and not 1")
    power = (math.log(abs(last)) - math.log(abs(first))) / math.log(ratio)
    if power < 0 or abs(power - round(power)) > _LANDING:
        message = f"multiplying {first:.15g} by {ratio:.15g} again and again never lands on {last:.15g}"
        raise span.span.error("domain", message, "for 4 points in each factor of ten, write `times 10^(1/4)`")
    return Steps(0, round(power), 1, round(power) + 1)
