"""From a certificate to a message: a few constraints that clash, and how far the last of them could go.

A *row* is a constraint as the user wrote it. A *clash* is a set of rows that cannot hold together, and it is minimal if
none can be spared.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, Final, NamedTuple

import numpy as np

from maxent_cli.backends.answer import Bounds, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.driver import ranges
from maxent_cli.backends.driver.certificates import Certificate, on_faces, refutes
from maxent_cli.backends.driver.faces import beyond_reach_alone, faces_by_program, starvation
from maxent_cli.backends.driver.linear import LinearProgram
from maxent_cli.backends.driver.problem import FeasibleSet, Problem, Undecidable
from maxent_cli.backends.driver.solving import Undecided, Verified, solve
from maxent_cli.backends.figures import Conflict
from maxent_cli.diagnostics import Diagnostic, suggestion
from maxent_cli.language.tree import Node
from maxent_cli.language.writing import write_number, write_value
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.margins.margin import Margin
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Indices, Mask
from maxent_cli.solver.newton.oracle import P

# Of the constraints that are impossible on their own; and of a clash's members, the most that are pointed to.
_MOST_REPORTED: Final = 20
_MOST_RELATED: Final = 1000
# The rows of a clash that may be thinned, and the work that this may take. One that is cut short is still a clash.
_MOST_TO_THIN: Final = 5000
_THINNING_WORK: Final = 2e10
# Past this many, a program's cost grows so fast that trying too many rows is dearer than trying again.
_FEW_ROWS: Final = 32
# Rows that are let go still slow every pivot, so a program is made afresh once only this share of them is left.
_WORTH_RESTATING: Final = 0.8
# The share of a clash that is first let go at once. It is halved whenever the rest no longer clash.
_FIRST_BATCH: Final = 0.25
# Newton's method sees clashes within HiGHS' tolerance. It gives a second opinion where a pass is this cheap, with the
# default `--tol` so that solving those rows alone agrees. Each of its steps is about so many passes.
_SECOND_OPINION_UP_TO: Final = 60_000
_SECOND_OPINION_TOLERANCE: Final = 1e-10
_PASSES_A_STEP: Final = 30
# A constant feature can be in a clash too, so its weight must not be 0.
_LEAST_WEIGHT: Final = 1e-300
# A hint is rounded up, but not for an excess of less than this share of its last digit, which is only rounding.
_ROUNDING_UP: Final = 1e-6

RangeOf = Callable[[Any, Node | int, Node | None], Bounds | None]


class Clash(NamedTuple):
    """Rows that cannot hold together, and the certificate, which uses no others."""

    rows: Mask
    certificate: Certificate
    is_minimal: bool = True


def optimum_or_failure(
    model: Model, problem: Problem[P], request: Request, range_of: RangeOf = ranges.range_of
) -> Verified[P] | Failure:
    """The driver's verdict on a model's problem, in words unless it is an optimum."""
    verdict = solve(problem, request.tolerance, request.start, request.trace)
    if isinstance(verdict, Certificate):
        return explain(model, problem, verdict, range_of)
    return not_converged(model, verdict) if isinstance(verdict, Undecided) else verdict


def explain(
    model: Model, problem: FeasibleSet, certificate: Certificate, range_of: RangeOf = ranges.range_of
) -> Failure:
    """The verdict `infeasible`: for each constraint that is impossible on its own, or else for one minimal clash."""
    if failure := check(model, problem, range_of):
        return failure
    return describe(model, problem, irreducible(model, problem, certificate), range_of)


def check(model: Model, problem: FeasibleSet, range_of: RangeOf = ranges.range_of) -> Failure | None:
    """The verdict `infeasible`, if some targets are outside their own columns' ranges."""
    directions = islice(beyond_reach_alone(problem), _MOST_REPORTED)
    # The means that a variance brings along may clash without it.
    clashes = [irreducible(model, problem, Certificate((each,))) for each in directions if refutes(problem, each)]
    distinct = {clash.rows.tobytes(): clash for clash in clashes}.values()
    if not (failures := [describe(model, problem, clash, range_of) for clash in distinct]):
        return None
    return replace(failures[0], diagnostics=tuple(failure.diagnostics[0] for failure in failures))


def irreducible(model: Model, problem: FeasibleSet, certificate: Certificate) -> Clash:
    """A clash among the rows of a certificate, thinned as far as the budget allows."""
    thinning = _Thinning(model.constraints, problem, certificate)
    with suppress(Undecidable):
        if thinning.rows.sum() > 1:
            thinning.run()
        return Clash(thinning.rows, thinning.certificate, problem.has_exact_program or thinning.rows.sum() == 1)
    return Clash(thinning.rows, thinning.certificate, is_minimal=False)


class _Thinning:
    """A deletion filter (Chinneck and Dravnieks 1991). At every moment, `rows` clash and `certificate` proves it."""

    def __init__(self, constraints: ConstraintSet, problem: FeasibleSet, certificate: Certificate) -> None:
        self._constraints, self._problem = constraints, problem
        self._linear: LinearProgram | None = None
        self._stated, self._spent = np.zeros(len(constraints.row_of_column), bool), 0.0
        self._accept(certificate)

    def _accept(self, certificate: Certificate) -> None:
        """Takes a certificate's rows for the clash, each weighed by its part in the proof."""
        row_of, weights = self._constraints.row_of_column, np.zeros(len(self._constraints))
        for direction in certificate.directions:
            own = np.abs(direction) * self._problem.sizes
            np.maximum.at(weights, row_of, np.maximum(own / (own.max() or 1), _LEAST_WEIGHT) * (direction != 0))
        weights[row_of[np.flatnonzero(certificate.starved)[:1]]] = 2
        self.certificate, self.rows = certificate, self._constraints.with_needs(weights > 0)
        self._by_weight = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]

    def _heaviest(self, count: int) -> Mask:
        return self._constraints.with_needs(np.isin(np.arange(len(self.rows)), self._by_weight[: max(count, 1)]))

    def run(self) -> None:
        """The heaviest few usually clash already. Then the lightest go many at a time, and at last one by one."""
        count, most = 2, len(self._by_weight)
        while count < min(most, _MOST_TO_THIN) and not self._still_clash(self._heaviest(count)):
            count *= 4 if count < _FEW_ROWS else 2
        if self.rows.sum() > _MOST_TO_THIN:
            raise Undecidable
        batch = int(_FIRST_BATCH * self.rows.sum())
        while batch > 1:
            rows = self._heaviest(len(self._by_weight) - batch)
            if np.array_equal(rows, self.rows) or not self._still_clash(rows):
                batch //= 2
        for row in np.flatnonzero(~self._surely_needed() & self.rows)[::-1].tolist():
            without = self.rows & (np.arange(len(self.rows)) != row)
            if self.rows[row] and without.any() and not self._constraints.with_needs(without)[row]:
                self._still_clash(without)

    def _surely_needed(self) -> Mask:
        """Rows without which the others can hold. One program shows them all, where a long chain would take many."""
        needed, columns = np.zeros(len(self.rows), bool), self.rows[self._constraints.row_of_column]
        # If the others are few they get a second opinion, and rows that hold may yet starve a condition.
        if self.rows.sum() - 1 > _FEW_ROWS and not (columns & self._conditional).any():
            needed[self._constraints.row_of_column[self._program_with(columns).decisive_columns(columns)]] = True
        return needed

    def _still_clash(self, rows: Mask) -> bool:
        """Whether these rows clash. If so, those of them that the proof needs become the clash."""
        if self._spent > _THINNING_WORK:
            raise Undecidable
        certificate = self._certificate_for(rows)
        if certificate:
            self._accept(certificate)
        return certificate is not None

    def _certificate_for(self, rows: Mask) -> Certificate | None:
        columns = rows[self._constraints.row_of_column]
        linear, narrowed = self._program_with(columns), self._problem.only(columns)
        self._spent -= linear.work
        refutation = linear.clash(columns)
        self._spent += linear.work
        if refutation is not None:
            return Certificate((refutation,))
        if isinstance(narrowed, Problem) and narrowed.work <= _SECOND_OPINION_UP_TO and rows.sum() <= _FEW_ROWS:
            verdict = solve(narrowed, _SECOND_OPINION_TOLERANCE)
            if isinstance(verdict, Certificate):
                return verdict
            self._spent += verdict.iterations * _PASSES_A_STEP * narrowed.work
        elif (columns & self._conditional).any():
            faces = faces_by_program(narrowed)
            return starvation(faces, (faces[-1].problem if faces else narrowed).starved())
        return None

    @cached_property
    def _conditional(self) -> Mask:
        rows = [row for claim, row, _ in self._constraints.claims() if claim.condition]
        return np.isin(self._constraints.row_of_column, rows)

    def _program_with(self, columns: Mask) -> LinearProgram:
        """A program that has rows for these columns: the last one, unless it lacks some or has far more."""
        current = self.rows[self._constraints.row_of_column]
        if (
            self._linear is None
            or (columns > self._stated).any()
            or current.sum() < _WORTH_RESTATING * self._stated.sum()
        ):
            self._stated = current if 2 * columns.sum() > current.sum() else columns
            self._linear = self._problem.only(self._stated).linear()
        return self._linear


def describe(model: Model, problem: FeasibleSet, clash: Clash, range_of: RangeOf = ranges.range_of) -> Failure:
    """The verdict `infeasible` for one clash, with the range of its last member under the others."""
    constraints, members = model.constraints, np.flatnonzero(clash.rows)

    def others(row: int) -> Mask:
        return np.asarray(clash.rows & (np.arange(len(clash.rows)) != row))

    # A mean that follows its variance cannot be let go of, so the range is then the variance's.
    last = next(row for row in members[::-1].tolist() if not constraints.with_needs(others(row))[row])
    attainable, hints, is_explained = None, list[str](), False
    with suppress(Undecidable):
        attainable = _attainable(constraints, problem.only(others(last)[constraints.row_of_column]), last, range_of)
        hints += range_hints(constraints, members, last, attainable)
        hints += _widening_hints(constraints, problem, members)
        is_explained = clash.is_minimal
    if not clash.is_minimal:
        hints.append("fewer of them may clash too")
    return replace(infeasible(model, members, last, attainable, hints), is_explained=is_explained)


def infeasible(model: Model, members: Indices, last: int, attainable: Bounds | None, hints: Iterable[str]) -> Failure:
    """The failure that names these rows, and the range that the others leave the `last`."""
    low, high = (
        end if math.isfinite(end) and last == members[-1] else None for end in attainable or (math.inf, math.inf)
    )
    conflict = Conflict(tuple(model.constraints.names[row] for row in members.tolist()), low, high)
    diagnostic = _diagnostic(model, members, last, attainable, "; ".join(hints) or None)
    return Failure("infeasible", (diagnostic,), conflict)


def _attainable(constraints: ConstraintSet, others: FeasibleSet, row: int, range_of: RangeOf) -> Bounds | None:
    """The range of one row under the targets of `others`, in the row's own units."""
    group, _ = constraints.locate(row)
    if not isinstance(group, Claim):
        found = range_of(others, int((constraints.row_of_column == row).argmax()), None)
        return found and (found[0] * constraints.units[row], found[1] * constraints.units[row])
    if group.condition and others.targets.is_bounded.any():
        others = on_faces(others, (face.direction for face in faces_by_program(others)))
    found = range_of(others, group.subject, group.condition)
    return found and (group.as_stated(found[0]), group.as_stated(found[1]))


def _quantity(constraints: ConstraintSet, row: int) -> str:
    group, _ = constraints.locate(row)
    return group.quantity if isinstance(group, Claim) else f"`{constraints.names[row]}`"


def range_hints(constraints: ConstraintSet, members: Indices, last: int, attainable: Bounds | None) -> Iterator[str]:
    """What the other members leave the last."""
    group, others = constraints.locate(last)[0], members[members != last]
    premise = f"with {constraints.named(others)}, " if len(others) else ""
    if attainable is None:
        if isinstance(group, Claim) and group.condition:
            yield f"{premise}the condition `{group.condition.span.text}` has probability 0"
        return
    yield premise + _describe_range(_quantity(constraints, last), *attainable)
    # A target at the very end of its range clashes only because that end leaves a condition no probability.
    low, high, _ = (ends[last] for ends in constraints.stated())
    claims = (claim for claim, row, _ in constraints.claims() if row in members)
    conditions = dict.fromkeys(f"`{claim.condition.span.text}`" for claim in claims if claim.condition)
    if conditions and (high == attainable[0] or low == attainable[1]):
        yield f"at that end, the condition {' or '.join(conditions)} has probability 0"


def _widening_hints(constraints: ConstraintSet, problem: FeasibleSet, members: Indices) -> Iterator[str]:
    """For a clash among margins, the least `within` under which every constraint can hold."""
    groups = {id(group): group for group, _ in map(constraints.locate, members.tolist())}.values()
    if len(groups) < 2 or not all(isinstance(group, Margin) for group in groups):
        return
    units, low, high = np.zeros(len(problem.targets.low)), problem.targets.low.copy(), problem.targets.high.copy()
    for margin, columns in constraints.margins():
        units[columns] = 1 / margin.units
        low[columns] = high[columns] = margin.amounts / margin.units
    width = problem.with_targets(replace(problem.targets, low=low, high=high)).linear().least_widening(units)
    if width > 0:
        digit = 10.0 ** (math.floor(math.log10(width)) - 3)
        yield f"`within: {math.ceil(width / digit - _ROUNDING_UP) * digit:.4g}` on every margin would do"


def _diagnostic(model: Model, members: Indices, last: int, attainable: Bounds | None, hint: str | None) -> Diagnostic:
    constraints, others = model.constraints, members[members != last]
    (group, cell), name, position = constraints.locate(last), constraints.names[last], constraints.position(last)
    limits = " for these fermions" if model.statistics == "fermi-dirac" else ""
    limits = " within `weight_ratio`" if model.ratio_limits else limits
    if len(others):
        related = dict.fromkeys(map(constraints.position, others[:_MOST_RELATED].tolist()))
        related.pop(position, None)
        message = f"these constraints cannot hold together{limits}"
        return Diagnostic("error", "infeasible", message, position, hint, tuple(related))
    if isinstance(group, Margin) and attainable == (0, 0):
        message = f"`{name}` has a target above 0, but no outcome can have it"
        return Diagnostic("error", "infeasible", message, position, _near_level(group, cell))
    if attainable and not limits:
        low, high, _ = (ends[last] for ends in constraints.stated())
        if low > attainable[1] or high < attainable[0]:
            hint = _describe_range(_quantity(constraints, last), *attainable)
    return Diagnostic("error", "infeasible", f"no distribution meets `{name}`{limits}", position, hint)


def _describe_range(quantity: str, least: float, greatest: float) -> str:
    """In words, the values that a quantity can take."""
    low, high = (write_number(end, 10) for end in (least, greatest))
    if low == high:
        return f"{quantity} can only be {low}"
    if low == "-inf" or high == "inf":
        return f"{quantity} can only be " + (f"at most {high}" if low == "-inf" else f"at least {low}")
    return f"{quantity} can only lie between {low} and {high}"


def _near_level(margin: Margin, cell: int) -> str:
    """The hint for a cell that no outcome is in."""
    for key, codes in zip(margin.cells.keys, margin.cells.codes, strict=True):
        levels = [*map(write_value, key.values)]
        if near := suggestion(levels.pop(codes[cell]), levels):
            return f"merge it with another level, or {near}"
    return "merge it with another level, or add outcomes that have it"


def not_converged(model: Model, undecided: Undecided[Any]) -> Failure:
    """The verdict when there is neither an answer nor a proof that there is none."""
    constraints = model.constraints
    rows = constraints.row_of_column[np.argsort(-np.nan_to_num(undecided.misses, nan=np.inf))[:1]]
    message = "found neither an answer within the tolerance nor a proof that there is none"
    hint = "the targets may be within rounding of impossible: try a looser `--tol`, or give them room with `+-`"
    position = model.support.position
    if len(rows):
        hint, position = f"{constraints.named(rows)} is the furthest off; {hint}", constraints.position(int(rows[0]))
    return Failure.of("not_converged", message, position, hint, iterations=undecided.iterations)
