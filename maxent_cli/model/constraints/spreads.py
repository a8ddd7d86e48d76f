"""`Var`, `SD`, `Cov` and `Corr` are linear only once other constraints have fixed the means."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from maxent_cli.diagnostics import Findings
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, constant, guarded, minus, times
from maxent_cli.language.writing import write
from maxent_cli.model.constraints.claims import SPREADS, Claim
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.support.space import Space
from maxent_cli.solver.arrays import Floats

_MOST_CELLS = 5_000_000
# A mean, and the rows that fix it.
Fixed = tuple[float, tuple[int, ...]]


class FixedMeans:
    """What the exact constraints imply for the mean of an expression."""

    def __init__(self, constraints: ConstraintSet, space: Space, is_ready: Callable[[Claim], bool]) -> None:
        self._constraints, self._space = constraints, space
        self._exact = [
            (claim, row)
            for claim, row, _ in constraints.claims()
            if claim.low == claim.high and not claim.sigma and claim.kind != "lambda" and is_ready(claim)
        ]
        self._stated = {
            (claim.subject, claim.condition): (claim.as_mean(claim.low), (row,)) for claim, row in self._exact[::-1]
        }
        self._basis: tuple[PointScope, Floats, list[int]] | None = None

    def of(self, tree: Node, condition: Node | None) -> Fixed | None:
        return self._stated.get((tree, condition)) or self._implied(tree, condition)

    def _implied(self, tree: Node, condition: Node | None) -> Fixed | None:
        """If tree × condition is a mix of constraints that average 0, plus m × condition, its mean is m."""
        scope, basis, rows = self._basis = self._basis or self._centred_columns()
        condition = condition or constant(1, tree.span)
        wanted, unit = (scope.points.flat(numbers(node, scope)) for node in (guarded(tree, condition), condition))
        matrix = np.column_stack([basis, unit])
        usable = np.isfinite(wanted) & np.isfinite(matrix).all(axis=1)
        matrix, wanted = matrix[usable], wanted[usable]
        shift = float(np.median(wanted[matrix[:, -1] != 0])) if matrix[:, -1].any() else 0.0
        wanted = wanted - shift * matrix[:, -1]
        sizes = np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
        mix = np.linalg.lstsq(matrix / sizes, wanted, rcond=1e-11)[0]
        size = np.linalg.norm(wanted)
        if np.linalg.norm(matrix / sizes @ mix - wanted) > 1e-10 * size:
            return None
        return shift + float(mix[-1] / sizes[-1]), tuple(
            row for row, part in zip(rows, mix, strict=False) if abs(part) > 1e-9 * size
        )

    def _centred_columns(self) -> tuple[PointScope, Floats, list[int]]:
        space, constraints = self._space, self._constraints
        present = np.arange(space.size) if space.present is None else np.flatnonzero(space.present)
        most = max(_MOST_CELLS // max(len(constraints), 1), 1000)
        chosen = present if len(present) <= most else np.random.default_rng(0).choice(present, most, replace=False)
        scope = PointScope(space.scope.names, space.points.take(chosen))
        columns, rows = [np.empty((len(chosen), 0))], []
        for claim, row in self._exact:
            [formula] = claim.formulas()
            columns.append(scope.points.flat(numbers(minus(formula.tree, formula.low), scope))[:, None])
            rows.append(row)
        for margin, own in constraints.margins():
            if not (margin.within or margin.sigma or margin.cells.context_keys) and len(own) <= 1000:
                columns.append(
                    margin.cells.features(scope).rows(np.arange(len(chosen))) - margin.amounts / margin.units
                )
                rows += constraints.row_of_column[own].tolist()
        return scope, np.hstack(columns), rows


def with_spreads_centred(constraints: ConstraintSet, space: Space, findings: Findings) -> ConstraintSet:
    for kinds, waiting in ((("Var", "SD", "Cov"), SPREADS), (("Corr",), ("Corr",))):
        if not any(isinstance(group, Claim) and group.kind in kinds for group in constraints.groups):
            continue
        means = FixedMeans(constraints, space, lambda claim, waiting=waiting: claim.kind not in waiting)  # type: ignore[misc]
        groups = list(constraints.groups)
        for at, group in enumerate(groups):
            if isinstance(group, Claim) and group.kind in kinds:
                with findings.gathering():
                    groups[at] = _centred(group, means)
        findings.raise_errors()
        constraints = replace(constraints, groups=tuple(groups))
    return constraints


def _centred(claim: Claim, means: FixedMeans) -> Claim:
    assert claim.moment is not None
    given = f" | {write(claim.condition)}" if claim.condition else ""
    needs: list[int] = []

    def fixed(tree: Node, written: str) -> float:
        if (found := means.of(tree, claim.condition)) is None:
            hint = f"without it this is not linear in the probabilities; add `{written} = …`"
            raise claim.span.error(
                "not-linear", f"`{claim.quantity}` needs `{written}` to be fixed by an exact constraint", hint
            )
        needs.extend(found[1])
        return found[0]

    operands = claim.moment.operands
    centred = [minus(tree, mean) if (mean := fixed(tree, f"E[{write(tree)}{given}]")) else tree for tree in operands]
    unit = 1.0
    for tree, own in zip(operands, centred, strict=True) if claim.kind == "Corr" else ():
        if (variance := fixed(_squared(own), f"SD[{write(tree)}{given}]")) <= 0:
            raise claim.span.error("undefined", f"`{claim.quantity}` is undefined: `{write(tree)}` has no spread")
        unit *= math.sqrt(variance)
    subject = _squared(centred[0]) if centred[0] == centred[-1] else times(*centred)
    return replace(claim, subject=subject, unit=unit, needs=tuple(dict.fromkeys(needs)))


def _squared(tree: Node) -> Node:
    return Node("power", tree.span, (tree, constant(2, tree.span)))
