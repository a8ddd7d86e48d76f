"""The values that `--sweep` gives a param."""

from maxent_cli.diagnostics import Findings, Position, invalid
from maxent_cli.language.statements import parse_range
from maxent_cli.language.tree import Source
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.support.domains import steps_of

MAX_SWEEP_POINTS = 100_000


def sweep_points(written: str) -> tuple[str, list[str]]:
    """`name=first..last step s` or `name=a,b,c`, as the name and each value's text."""
    name, _, values = (part.strip() for part in written.partition("="))
    position = Position("--sweep", 1, written.rfind(values) + 1, len(values), written)
    if not name or not values:
        raise invalid("usage", "`--sweep` takes a param and its values", position, "for example, 'mean=2..5 step 0.5'")
    if ".." not in values:
        return name, [value.strip() for value in values.strip("[]").split(",")]
    steps = steps_of(parse_range(Source(values, position, verbatim=True)), Names({}, {}, Findings()))
    if steps.count > MAX_SWEEP_POINTS:
        raise invalid(
            "limit", f"this sweep has {steps.count:.3g} points, past the limit of {MAX_SWEEP_POINTS:,}", position
        )
    return name, [repr(value) for value in steps.values().tolist()]
