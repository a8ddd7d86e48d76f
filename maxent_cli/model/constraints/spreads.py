"""`Var`, `SD`, `Cov` and `Corr` are linear only once other constraints have fixed the means."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.diagnostics import Findings
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, constant, guarded, minus, times
from maxent_cli.language.writing import write
from maxent_cli.model.constraints.claims import SPREADS, Claim
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.support.kinds import Support
from maxent_cli.model.support.large_grid import MAX_OUTCOMES, LargeGrid
from maxent_cli.model.support.space import Space
from maxent_cli.solver.arrays import Floats

_MOST_CELLS = 5_000_000
_MOST_MARGIN_CELLS = 1000
# No more than are ever looked at, so that none is missed by sampling.
_MOST_NEARBY_OUTCOMES = 1000
# Some points, the exact constraints' columns there less their targets, and their rows.
_Basis = tuple[PointScope, Floats, list[int]]
# A mean, and the rows that fix it.
Fixed = tuple[float, tuple[int, ...]]


class FixedMeans:
    """What the exact constraints imply for the mean of an expression."""

    def __init__(self, constraints: ConstraintSet, support: Support, is_ready: Callable[[Claim], bool]) -> None:
        self._constraints, self._support = constraints, support
        self._exact = [
            (claim, row)
            for claim, row, _ in constraints.claims()
            if claim.low == claim.high and not claim.sigma and claim.kind != "lambda" and is_ready(claim)
        ]
        self._margins = [
            (margin, own)
            for margin, own in constraints.margins()
            if not (margin.within or margin.sigma or margin.cells.context_keys) and len(own) <= _MOST_MARGIN_CELLS
        ]
        self._stated = {
            (claim.subject, claim.condition): (claim.as_mean(claim.low), (row,)) for claim, row in self._exact[::-1]
        }

    def of(self, tree: Node, condition: Node | None) -> Fixed | None:
        if stated := self._stated.get((tree, condition)):
            return stated
        if not isinstance(support := self._support, LargeGrid):
            return self._implied(tree, condition, self._whole)
        used = support.splitter.variables(tree, condition or tree)
        if not (near := sorted({at for name in used for at in self._users.get(name, ())})):
            return None
        found = self._nearby(tree, condition, near, support) or self._term_by_term(tree, condition, support)
        return found or (self._implied(tree, condition, self._whole) if support.size <= MAX_OUTCOMES else None)

    def _trees(self, at: int) -> list[Node]:
        """Of one of the exact claims, or of the margins that follow them."""
        if at < len(self._exact):
            return [formula.tree for formula in self._exact[at][0].formulas()]
        return [key.tree for key in self._margins[at - len(self._exact)][0].cells.keys]

    @cached_property
    def _users(self) -> dict[str, list[int]]:
        assert isinstance(self._support, LargeGrid)
        users = defaultdict(list)
        for at in range(len(self._exact) + len(self._margins)):
            for name in self._support.splitter.variables(*self._trees(at)):
                users[name].append(at)
        return users

    def _nearby(self, tree: Node, condition: Node | None, near: list[int], support: LargeGrid) -> Fixed | None:
        """From as many of the constraints that share a variable with it as fit on a small grid."""
        trees, chosen = [tree, condition or tree], []
        for at in sorted(near, key=lambda at: support.splitter.cells(*trees[:2], *self._trees(at))):
            if support.splitter.cells(*trees, *self._trees(at)) > _MOST_NEARBY_OUTCOMES:
                break
            trees += self._trees(at)
            chosen.append(at)
        return self._implied(tree, condition, self._basis(support.around(*trees), chosen)) if chosen else None

    def _term_by_term(self, tree: Node, condition: Node | None, support: LargeGrid) -> Fixed | None:
        if len(summands := support.splitter.summands(tree, multiply_out=False)) < 2:
            return None
        means, rows = [], list[int]()
        for weight, part in summands:
            if (found := self.of(part, condition) if part else (1.0, ())) is None:
                return None
            means.append(weight * found[0])
            rows += found[1]
        return math.fsum(means), tuple(rows)

    def typical(self, tree: Node) -> float:
        values = numbers(tree, self._whole[0] if self._support.is_listed else self._support.space.scope)
        return float(np.mean(values, where=np.isfinite(values)))

    def _implied(self, tree: Node, condition: Node | None, columns: _Basis) -> Fixed | None:
        """If tree × condition is a mix of constraints that average 0, plus m × condition, its mean is m."""
        scope, basis, rows = columns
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

    @cached_property
    def _whole(self) -> _Basis:
        return self._basis(self._support.listed().space, range(len(self._exact) + len(self._margins)))

    def _basis(self, space: Space, members: Sequence[int]) -> _Basis:
        constraints, claims = self._constraints, len(self._exact)
        present = np.arange(space.size) if space.present is None else np.flatnonzero(space.present)
        most = max(_MOST_CELLS // max(len(constraints), 1), 1000)
        chosen = present if len(present) <= most else np.random.default_rng(0).choice(present, most, replace=False)
        scope = PointScope(space.scope.names, space.points.take(chosen))
        columns, rows = [np.empty((len(chosen), 0))], []
        for claim, row in (self._exact[at] for at in members if at < claims):
            [formula] = claim.formulas()
            columns.append(scope.points.flat(numbers(minus(formula.tree, formula.low), scope))[:, None])
            rows.append(row)
        for margin, own in (self._margins[at - claims] for at in members if at >= claims):
            columns.append(margin.cells.features(scope).rows(np.arange(len(chosen))) - margin.amounts / margin.units)
            rows += constraints.row_of_column[own].tolist()
        return scope, np.hstack(columns), rows


def with_spreads_centred(constraints: ConstraintSet, support: Support, findings: Findings) -> ConstraintSet:
    for kinds, waiting in ((("Var", "SD", "Cov", "mix"), (*SPREADS, "mix")), (("Corr",), ("Corr",))):
        if not any(isinstance(group, Claim) and group.kind in kinds for group in constraints.groups):
            continue
        means = FixedMeans(constraints, support, lambda claim, waiting=waiting: claim.kind not in waiting)  # type: ignore[misc]
        groups = list(constraints.groups)
        for at, group in enumerate(groups):
            if isinstance(group, Claim) and group.kind in kinds:
                with findings.gathering():
                    groups[at] = _linear(group, means)
        findings.raise_errors()
        constraints = replace(constraints, groups=tuple(groups))
    return constraints


def _linear(claim: Claim, means: FixedMeans) -> Claim:
    premises = _Premises(claim, means)
    if claim.divisor and claim.divisor[0].kind == "moment":
        spread, sign = claim.divisor
        claim = replace(claim, divisor=(premises.as_plain_mean(1, spread)[1].args[0], sign))
    if claim.mix and any(term.word == "SD" for _, term in claim.mix.terms):
        claim = premises.with_sd_alone(claim, claim.mix)
    moment = claim.moment
    assert moment is not None
    if claim.mix:
        terms = tuple(premises.as_plain_mean(*term) for term in claim.mix.terms)
        claim = replace(claim, subject=LinearForm(terms, 0.0).feature(), moment=None, mix=None)
    elif claim.kind in ("Var", "SD") and claim.high == math.inf and not means.of(claim.operand, claim.condition):
        claim = centred_on(claim, means.typical(claim.operand))
    elif claim.kind == "Corr" and all(end in (0, math.inf, -math.inf) for end in (claim.low, claim.high)):
        claim = replace(claim, subject=premises.product(moment), moment=replace(moment, word="Cov"), reported=moment)
    else:
        unit = math.prod(premises.spread(tree, moment) for tree in moment.operands) if claim.kind == "Corr" else 1.0
        claim = replace(claim, subject=premises.product(moment), unit=unit)
    return replace(claim, needs=tuple(dict.fromkeys(premises.needs)))


def centred_on(floor: Claim, centre: float) -> Claim:
    return replace(floor, subject=_squared(minus(floor.operand, centre)), free_centre=centre)


class _Premises:
    """The fixed means that one claim rests on."""

    def __init__(self, claim: Claim, means: FixedMeans) -> None:
        self._claim, self._means = claim, means
        self.needs: list[int] = []

    def as_plain_mean(self, weight: float, moment: Node) -> tuple[float, Node]:
        feature = moment.args[0] if moment.word in ("E", "P") else self.product(moment)
        if condition := moment.condition:
            if not (chance := self._fixed(condition, None, f"P({write(condition)})", moment)) > 0:
                raise condition.span.error("undefined", f"the condition `{condition.span.text}` has probability 0")
            weight, feature = weight / chance, guarded(feature, condition)
        return weight, Node("moment", moment.span, (feature,), "E")

    def with_sd_alone(self, claim: Claim, mix: LinearForm) -> Claim:
        """The means beside it must be fixed, and so join the target."""
        [(weight, spread)] = [term for term in mix.terms if term[1].word == "SD"]
        means = (term for term in mix.terms if term[1] is not spread)
        rest = math.fsum(own * self._fixed(mean.args[0], mean.condition, write(mean), spread) for own, mean in means)
        low, high = sorted((end - rest) / weight for end in (claim.low, claim.high))
        return replace(claim, low=low, high=high, condition=spread.condition, moment=spread, mix=None)

    def product(self, moment: Node) -> Node:
        """The feature whose mean is this variance or covariance. The latter needs only one side centred."""
        first, second = moment.operands[0], moment.operands[-1]
        if first == second:
            return _squared(self._centred(first, moment))
        is_fixed = [self._means.of(tree, moment.condition) is not None for tree in (first, second)]
        return times(
            self._centred(first, moment) if is_fixed[0] or not is_fixed[1] else first,
            self._centred(second, moment) if is_fixed[1] else second,
        )

    def spread(self, tree: Node, moment: Node) -> float:
        square = _squared(self._centred(tree, moment))
        if (variance := self._fixed(square, moment.condition, _written("SD", tree, moment), moment)) <= 0:
            raise self._claim.span.error("undefined", f"`{write(moment)}` is undefined: `{write(tree)}` has no spread")
        return math.sqrt(variance)

    def _centred(self, tree: Node, moment: Node) -> Node:
        mean = self._fixed(tree, moment.condition, _written("E", tree, moment), moment)
        return minus(tree, mean) if mean else tree

    def _fixed(self, tree: Node, condition: Node | None, written: str, moment: Node) -> float:
        if (found := self._means.of(tree, condition)) is None:
            message = f"`{write(moment)}` needs `{written}` to be fixed by an exact constraint"
            hint = f"without it this is not linear in the probabilities; add `{written} = …`"
            raise self._claim.span.error("not-linear", message, hint)
        self.needs += found[1]
        return found[0]


def _written(word: str, tree: Node, like: Node) -> str:
    return write(replace(like, args=(tree, *like.args[len(like.operands) :]), word=word))


def _squared(tree: Node) -> Node:
    return Node("power", tree.span, (tree, constant(2, tree.span)))
