"""A margin's typed amounts as shares of the population: which unit they are in, and how they are made to sum."""

import math
from typing import NamedTuple

import numpy as np

from maxent_cli.diagnostics import Findings, Position, counted, invalid
from maxent_cli.language.writing import write_number
from maxent_cli.model.margins.drafts import Draft
from maxent_cli.model.margins.targets import MOST_RESCALING, SUM_WITHIN, Typed, rounding_of
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices
from maxent_cli.solver.grouping import totals

# A smaller sum may well be percents with a typo.
_SURELY_COUNTS = 200
# What probabilities and percents sum to.
SHARES = (1.0, 100.0)
# Noise explains a sum that is off by up to this many of its standard deviations.
_NOISE_WITHIN = 3
# The codes of the notes that `Units.scaled` may add.
NOTES_OF_SUMS = ("rescaled", "loose-sum")


class Sum(NamedTuple):
    """Of some typed amounts, and of the place values of their last digits."""

    amount: float
    last_digits: float

    @staticmethod
    def of(typed: Typed) -> "Sum":
        return Sum(float(typed.amounts.sum()), float(typed.last_digits.sum()))

    def rounds_to(self, expected: float) -> bool:
        gap = abs(self.amount - expected)
        return gap <= SUM_WITHIN * expected or gap <= min(rounding_of(self.last_digits), MOST_RESCALING * expected)

    @property
    def may_be_shares(self) -> bool:
        return any(map(self.rounds_to, SHARES))


class Amounts(NamedTuple):
    """By cell, in the target's units."""

    amounts: Floats
    # What the cell's `by` group, or else the whole margin, sums to.
    wholes: Floats


def sum_of_counts(draft: Draft) -> float | None:
    """The size of the population, if this margin leaves no doubt of it."""
    typed = draft.typed
    if typed.are_percents or typed.observed.any() or typed.suppressed.any():
        return None
    sums = totals(draft.group_of, typed.amounts, len(draft.groups or [None]) + 1)
    if sums.max() <= _SURELY_COUNTS:
        return None
    return float(sums.sum() if draft.is_by_group else sums[0])


def may_miss_the_total(draft: Draft, total: float | None) -> bool:
    """Whether its amounts could be counts with a sum of their own. A total of None is free."""
    typed = draft.typed
    if typed.are_percents or typed.observed.any() or draft.by or draft.patchy:
        return False
    return total is None or (bool(draft.within or draft.sigma) and not typed.suppressed.any())


def look_like_counts(draft: Draft, total: float | None) -> bool:
    """By their own sum. A total of None is free."""
    typed, summed = draft.typed, Sum.of(draft.typed)
    if total is None:
        is_percents = summed.rounds_to(100) and not typed.suppressed.any()
        are_whole = not (typed.amounts % 1).any() and summed.amount != 1
        return summed.amount > _SURELY_COUNTS or (are_whole and not is_percents)
    if summed.may_be_shares:
        return False
    leeway = draft.within * len(typed.amounts) + _NOISE_WITHIN * draft.sigma * math.sqrt(len(typed.amounts))
    if abs(summed.amount - total) <= leeway or not summed.amount:
        return True
    return min((total, *SHARES), key=lambda whole: abs(math.log(summed.amount / whole))) == total


@frozen
class Units:
    total: float | None
    # Where the total is written, or the margin that it was taken from. None for a default one.
    total_position: Position | None
    is_from_margin: bool
    findings: Findings

    def amounts(self, draft: Draft, sizes: Floats) -> Amounts:
        """`sizes` are the groups' shares, with a last one of 0 for the groups that have no outcome."""
        typed, seen, group_of = draft.typed, draft.seen, draft.group_of
        if typed.observed.any() and typed.suppressed.any():
            raise invalid("unsupported", "a margin cannot have both `observed` and suppressed cells", draft.position)
        amounts, wholes = np.zeros(len(group_of)), np.ones(len(group_of))
        is_census = draft.is_by_group and bool(self.total) and sum_of_counts(draft) is not None
        is_census = is_census and Sum.of(typed).rounds_to(self.total or 0)
        is_observed, order = typed.observed, np.argsort(group_of, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(group_of[order])) + 1):
            if not (size := sizes[group_of[members[0]]]):
                continue
            kept, own = members[is_observed[members]], members[~is_observed[members]]
            fractions, whole = _observed_fractions(draft, members, kept) if seen is not None else np.zeros(0), 1.0
            if len(own) and (typed.amounts[own].any() or fractions.sum() < 1 - SUM_WITHIN):
                part = typed.taken(own)
                what = f"this margin for `{draft.groups.name(group_of[own[0]])}`" if draft.groups else "this margin"
                if part.suppressed.any():
                    whole, amounts[own] = self._whole_of_some(part, size, what, draft.position), part.amounts
                else:
                    counts = [] if self.total is None else [self.total, self.total * size][: 1 + bool(draft.by)]
                    counts += [float(part.amounts.sum())] if is_census else []
                    whole, rescaling = self.scaled(Sum.of(part), draft, counts, float(fractions.sum()), what)
                    amounts[own] = part.amounts * rescaling
            amounts[kept], wholes[members] = fractions * whole, whole
        return Amounts(amounts, wholes)

    def scaled(
        self, summed: Sum, draft: Draft, counts: list[float], kept: float = 0.0, what: str = "this margin"
    ) -> tuple[float, float]:
        """The whole in the target's units, which is 1, 100 or one of `counts`; and the factor for the amounts.

        The first of `counts` is the total. `kept` is the share of the levels marked `observed`: the typed ones may
        sum to the whole, or to the rest.
        """
        amount, at = summed.amount, draft.position
        gap, whole, expected = min(
            (abs(amount / (whole * part) - 1), whole, whole * part)
            for whole in (counts if draft.are_counts else (*SHARES, *counts))
            for part in {1, 1 - kept}
            if whole * part > 0
        )
        if gap > SUM_WITHIN:
            sums, proper = f"the targets of {what} sum to {write_number(amount, 10)}", write_number(expected, 10)
            if summed.rounds_to(expected):
                self.findings.note("rescaled", f"{sums}, within their rounding, and were rescaled to {proper}", at)
            elif draft.are_counts:
                self.findings.note("loose-sum", f"{sums}, and are kept so, though the weights sum to {proper}", at)
                return whole, 1.0
            else:
                raise invalid("margin", sums, at, self._allowed_sums(kept, counts))
        rescaling = (1 - kept) * whole / amount
        return whole, 1.0 if abs(rescaling - 1) < ROUNDING else rescaling

    def _allowed_sums(self, kept: float, counts: list[float]) -> str:
        total = write_number(counts[0], 10) if counts else "not set"
        hint = f"they must sum to 1, to 100, or to `total` ({total})"
        if self.is_from_margin and self.total_position:
            which = f"the one on line {self.total_position.line}" if self.total_position.line else "another"
            hint = f"margins must agree on the total, and {which} sums to {total}"
        if len(counts) > 1:
            hint += f", or to this group's part of it ({write_number(counts[1], 10)})"
        if kept:
            hint += f", or to the {100 * (1 - kept):.4g}% of that which the `observed` levels leave"
        return hint

    def _whole_of_some(self, typed: Typed, size: float, what: str, at: Position) -> float:
        """With cells suppressed, the sum of the others does not show the unit."""
        amount = float(typed.amounts.sum())
        sums = f"the targets of {what} that are not suppressed sum to {write_number(amount, 10)}"
        if typed.are_percents:
            whole, unit = 100.0, "percents"
        elif amount <= 1 + SUM_WITHIN and ((typed.amounts % 1).any() or not self.total_position):
            whole, unit = 1.0, "probabilities"
        elif self.total and (self.total_position or 100 < amount <= self.total * size):
            whole, unit = self.total * size, "counts"
        else:
            raise invalid(
                "margin",
                f"{sums}, which does not show their unit",
                at,
                "set `total` for counts, or write `%` after percents",
            )
        if amount > whole * (1 + SUM_WITHIN):
            raise invalid("margin", f"{sums}, which as {unit} is more than the whole, {write_number(whole, 10)}", at)
        cells = counted(int(typed.suppressed.sum()), "suppressed cell")
        rest = write_number(max(whole - amount, 0), 9)
        message = f"the targets of {what} are read as {unit}, which leaves {rest} to {cells}"
        self.findings.note("suppressed", message, at)
        return whole


def _observed_fractions(draft: Draft, members: Indices, kept: Indices) -> Floats:
    assert draft.seen is not None
    if not (whole := draft.seen[members].sum()):
        raise invalid("no-data", f"the data has no row in the group of {draft.cells.name(members[0])}", draft.position)
    return np.asarray(draft.seen[kept] / whole)
