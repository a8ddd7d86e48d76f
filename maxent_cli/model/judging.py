"""Values at the points that matter, or an error that names the outcome, or the cell, at which one is undefined."""

import numpy as np

from maxent_cli.diagnostics import Diagnostic, ProblemError, invalid
from maxent_cli.language.evaluate import condition, numbers
from maxent_cli.language.labels import Labels
from maxent_cli.language.rounding import Numbers
from maxent_cli.language.tree import Node
from maxent_cli.language.writing import write
from maxent_cli.model.names import PointScope
from maxent_cli.model.points import levels_of
from maxent_cli.solver.arrays import Mask

# The codes of errors that say only that a value is not there.
UNDEFINED = ("undefined", "bad-cell")


def finite_numbers(tree: Node, scope: PointScope, among: Mask | None = None) -> Numbers:
    """With 0 at the points that do not matter, if any of those is undefined."""
    return judged(numbers(tree, scope), tree, scope, among)


def holds(tree: Node, scope: PointScope) -> Mask:
    values = condition(tree, scope)
    return scope.points.flat(values if values.dtype == bool else judged(values, tree, scope) != 0)


def judged(values: Numbers, tree: Node, scope: PointScope, among: Mask | None = None) -> Numbers:
    finite = np.isfinite(values)
    if finite.all():
        return values
    bad = scope.points.flat(~finite)
    if (bad := bad if among is None else bad & among).any():
        point = int(bad.argmax())
        fault = "undefined" if np.isnan(scope.points.flat(values)[point]) else "infinite"
        raise fault_at(point, fault, tree, scope, int(bad.sum()))
    return np.where(finite, values, 0.0)


def fault_at(
    point: int, fault: str, tree: Node, scope: PointScope, count: int = 1, code: str = "undefined"
) -> ProblemError:
    points = scope.points
    variables = scope.names.variables_in(points, tree)
    others = f" (and {count - 1:,} more like it)" if count > 1 else ""
    if fault == "undefined":
        for name in variables:
            if (complaint := _complaint(scope, point, name)) and (cell := points.cell(point, name)):
                hint: str | None = f"mend the cell, or leave such rows out with `where`, as in `where: not missing({name})`"
                return ProblemError(
                    Diagnostic("error", "bad-cell", complaint + others, cell, hint, (tree.span.position,))
                )
    place = f" at {points.describe(point, variables[:6])}" if variables else ""
    if row := points.cell(point):
        place += f" ({row.file}, line {row.line})" if row.line else ""
    hint = "guard it with `… if condition else …`, or leave the outcome out with `where`" if variables else None
    return invalid(code, f"`{write(tree)}` is {fault}{place}{others}", tree.span.position, hint)


def _complaint(scope: PointScope, point: int, name: str) -> str | None:
    column = scope.points.take(np.array([point])).column(name)
    [value] = levels_of(column)
    if value is None or value != value:
        return f"the value of `{name}` is missing"
    if isinstance(column, Labels) and column.readings is not None and np.isnan(column.readings[column.codes[0]]):
        return f'`{name}` holds "{value}", which is not a number'
    return None


def require_event(tree: Node, scope: PointScope) -> None:
    """`P(x)` of a number that is not 0 or 1 is surely a slip."""
    if tree.kind in ("compare", "in", "and", "or", "not"):
        return
    values = numbers(tree, scope)
    if (np.isfinite(values) & (values != 0) & (values != 1)).any():
        hint = f"write a comparison, or `E[{tree.span.text}]` for its mean"
        raise tree.span.error(
            "type", f"`{tree.span.text}` is not a condition: it takes values other than 0 and 1", hint
        )
