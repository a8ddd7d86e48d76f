"""From "infeasible" to a few constraints that clash, and how far the last of them could go."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import ClassVar

import numpy as np

from maxent_cli.backends.answer import Span
from maxent_cli.backends.figures import Conflict
from maxent_cli.diagnostics import Diagnostic, suggestion
from maxent_cli.language.writing import write_value
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.ranges import describe_range, out_of_range
from maxent_cli.model.margins.margin import Margin
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Indices, Mask

_MOST_REPORTED = 20
_MOST_TO_REDUCE = 5000
# Past this many, a program's cost grows so fast that trying too many rows is dearer than trying again.
_FEW_ROWS = 32
# Rows that are let go still slow every pivot, so a program is made afresh once only this share of them is left.
_WORTH_RESTATING = 0.8
# The share of a conflict that is first let go at once. It is halved whenever the rest no longer clash.
_FIRST_BATCH = 0.25
# A constant feature can be in a conflict too, so its weight must not be 0.
_LEAST_WEIGHT = 1e-300
# A hint is rounded up, but not for an excess of less than this share of its last digit, which is only rounding.
_ROUNDING_UP = 1e-6
Explanation = tuple[Conflict, list[Diagnostic]]
# Gives each row's weight in a proof that these cannot hold together, or None if they can.
ClashTest = Callable[[Mask], Floats | None]


class Undecidable(Exception):
    """A linear program failed, or would be too large."""


class ConflictSearch(ABC):
    """A deletion filter (Chinneck and Dravnieks 1991). A back end supplies the linear programs."""

    # What its programs raise when they cannot decide.
    failure: ClassVar[type[Exception]] = Undecidable

    def __init__(self, model: Model) -> None:
        self._model, self._constraints = model, model.constraints
        self._is_minimal = True

    @abstractmethod
    def unreachable_rows(self) -> Indices:
        """The constraints that are impossible on their own."""

    @abstractmethod
    def range_of(self, rows: Mask, row: int) -> Span | None:
        """Of one member, given the others, in its own units."""

    @abstractmethod
    def _spreads(self) -> Floats:
        """Each column's typical size, which makes the entries of a direction comparable."""

    @abstractmethod
    def _clash_test(self, rows: Mask) -> ClashTest:
        """For any subset of these rows."""

    @abstractmethod
    def _has_budget(self) -> bool:
        """Whether to go on making a conflict smaller."""

    @abstractmethod
    def _widening(self, columns: Mask, goals: Floats, units: Floats) -> float:
        """By how many units these columns must be let off their goals before every constraint can hold."""

    def explain(self, directions: tuple[Floats, ...], also: Indices | None = None) -> Explanation:
        """`directions` are the solver's proof; `also` holds conditional constraints that it leaves no room for."""
        alone = self.unreachable_rows()
        if len(alone):
            # The means that a variance brings along may clash without it.
            sets = (self._fewest(self._with_needs([row]), np.array([row])) for row in alone[:_MOST_REPORTED].tolist())
            explained = [self.describe(rows) for rows in {rows.tobytes(): rows for rows in sets}.values()]
            return explained[0][0], [diagnostic for _, diagnostics in explained for diagnostic in diagnostics]
        return self.describe(self.minimal_rows(directions, also))

    def minimal_rows(self, directions: tuple[Floats, ...], also: Indices | None = None) -> Mask:
        weights = self._weights(directions, [] if also is None else also[:1])
        return self._fewest(self._constraints.with_needs(weights > 0), np.argsort(-weights, kind="stable"))

    def _weights(self, directions: Sequence[Floats], also: Indices | Sequence[int] = ()) -> Floats:
        """Each row's part in a proof, which is 0 only if it has none."""
        weights = np.zeros(len(self._constraints))
        for direction in filter(np.any, directions):
            own = np.abs(direction) * self._column_sizes
            own = np.maximum(own / (own.max() or 1), _LEAST_WEIGHT) * (direction != 0)
            np.maximum.at(weights, self._constraints.row_of_column, own)
        weights[[*also]] = 2
        return weights

    @cached_property
    def _column_sizes(self) -> Floats:
        return self._spreads()

    def _fewest(self, suspects: Mask, by_weight: Indices) -> Mask:
        with suppress(self.failure, Undecidable):
            for fewer in self._ever_fewer(suspects, by_weight) if suspects.sum() > 1 else ():
                suspects = fewer
                if not self._has_budget():
                    break
            else:
                return suspects
        self._is_minimal = False
        return suspects

    def _with_needs(self, rows: Indices | list[int]) -> Mask:
        chosen = np.zeros(len(self._constraints), bool)
        chosen[rows] = True
        return self._constraints.with_needs(chosen)

    def _columns(self, rows: Mask) -> Mask:
        return rows[self._constraints.row_of_column]

    def _ever_fewer(self, suspects: Mask, by_weight: Indices) -> Iterator[Mask]:
        """The heaviest few usually clash already. Then each member goes that the rest can do without."""
        count, most = 2, min(int(suspects.sum()), _MOST_TO_REDUCE)
        while True:
            stated = self._with_needs(by_weight[: min(count, most)])
            clash_among = self._clash_test(stated)
            if (weights := clash_among(stated)) is not None:
                break
            if count >= most:
                raise Undecidable
            count *= 4 if count < _FEW_ROWS else 2
        yield (clashing := self._constraints.with_needs(weights > 0))

        def clashes(rows: Mask) -> bool:
            nonlocal stated, clash_among, weights, clashing
            if clashing.sum() < _WORTH_RESTATING * stated.sum():
                stated, clash_among = clashing, self._clash_test(clashing)
            if (found := clash_among(rows)) is not None:
                weights, clashing = found, self._constraints.with_needs(found > 0)
            return found is not None

        # The lightest in the latest proof go many at a time.
        batch = int(_FIRST_BATCH * clashing.sum())
        while batch > 1:
            heaviest = np.argsort(-weights, kind="stable")[: max(np.count_nonzero(weights) - batch, 1)]
            if np.array_equal(rows := self._with_needs(heaviest), clashing) or not clashes(rows):
                batch //= 2
            yield clashing
        for row in np.flatnonzero(clashing)[::-1].tolist():
            without = clashing.copy()
            without[row] = False
            if clashing[row] and not self._constraints.with_needs(without)[row]:
                clashes(without)
                yield clashing

    def describe(self, rows: Mask) -> Explanation:
        constraints, members = self._constraints, np.flatnonzero(rows)
        # A mean that follows its variance cannot be let go of, so the range is then the variance's.
        last = next(
            row
            for row in members[::-1].tolist()
            if not constraints.with_needs(rows & (np.arange(len(rows)) != row))[row]
        )
        attainable = self.range_of(rows, last)
        low, high = (
            (end if math.isfinite(end) else None for end in attainable)
            if attainable and last == members[-1]
            else (None, None)
        )
        conflict = Conflict(tuple(constraints.names[row] for row in members.tolist()), low, high)
        return conflict, [self._diagnostic(members, last, attainable)]

    def _diagnostic(self, members: Indices, last: int, attainable: Span | None) -> Diagnostic:
        constraints, (group, cell) = self._constraints, self._constraints.locate(last)
        name, position = constraints.names[last], constraints.position(last)
        quantity = group.quantity if isinstance(group, Claim) else f"`{name}`"
        if isinstance(group, Margin) and len(members) == 1 and attainable == (0, 0):
            return Diagnostic(
                "error",
                "infeasible",
                f"`{name}` has a target above 0, but no outcome can have it",
                position,
                _near_level(group, cell),
            )
        limits = (
            " within `weight_ratio`"
            if self._model.ratio_limits
            else " for these fermions"
            if self._model.statistics == "fermi-dirac"
            else ""
        )
        if len(members) == 1 and attainable and not limits:
            low, high, _ = (ends[last] for ends in constraints.stated())
            if found := out_of_range(
                name, position, quantity=quantity, low=low, high=high, least=attainable[0], greatest=attainable[1]
            ):
                return found
        hints = []
        others = members[members != last]
        premise = f"with {self._model.constraints.named(others)}, " if len(others) else ""
        if attainable:
            hints.append(premise + describe_range(quantity, *attainable))
            hints += self._open_end(members, last, attainable)
        elif isinstance(group, Claim) and group.condition:
            hints.append(f"{premise}the condition `{group.condition.span.text}` has probability 0")
        if within := self._least_within(members):
            hints.append(f"`within: {within}` on every margin would do")
        if not self._is_minimal:
            hints.append("fewer of them may clash too")
        message = "these constraints cannot hold together" if len(others) else f"no distribution meets `{name}`"
        related = tuple(
            dict.fromkeys(at for row in others[:1000].tolist() if (at := constraints.position(row)) != position)
        )
        return Diagnostic("error", "infeasible", message + limits, position, "; ".join(hints) or None, related)

    def _open_end(self, members: Indices, last: int, attainable: Span) -> list[str]:
        """A target at the very end of its range clashes only because that end leaves a condition no probability."""
        low, high, _ = (ends[last] for ends in self._constraints.stated())
        claims = (claim for claim, row, _ in self._constraints.claims() if row in members)
        conditions = dict.fromkeys(f"`{claim.condition.span.text}`" for claim in claims if claim.condition)
        if not conditions or (high != attainable[0] and low != attainable[1]):
            return []
        return [f"at that end, the condition {' or '.join(conditions)} has probability 0"]

    def _least_within(self, members: Indices) -> str | None:
        groups = {id(group): group for row in members.tolist() for group in [self._constraints.locate(row)[0]]}
        if len(groups) < 2 or not all(isinstance(group, Margin) for group in groups.values()):
            return None
        units, goals = np.zeros((2, len(self._constraints.row_of_column)))
        for margin, columns in self._constraints.margins():
            units[columns], goals[columns] = 1 / margin.units, margin.amounts / margin.units
        with suppress(self.failure):
            if (width := self._widening(units > 0, goals, units)) > 0:
                digit = 10.0 ** (math.floor(math.log10(width)) - 3)
                return f"{math.ceil(width / digit - _ROUNDING_UP) * digit:.4g}"
        return None


def _near_level(margin: Margin, cell: int) -> str:
    for key, codes in zip(margin.cells.keys, margin.cells.codes, strict=True):
        levels = [*map(write_value, key.values)]
        if near := suggestion(levels.pop(codes[cell]), levels):
            return f"merge it with another level, or {near}"
    return "merge it with another level, or add outcomes that have it"
