"""The amounts of a margin's target, as one long table with an entry for each cell.

Every form of target comes to this: a nested mapping, a table with a row for each cell, a crosstab, or `observed`.
Read for many zones at once, the zone is one more key. What unit the amounts are in is settled later, in `units.py`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.tree import Node, constant
from maxent_cli.model.evaluation.levels import Levels
from maxent_cli.model.margins.cells import Cells
from maxent_cli.problem.nodes import Document, Entries, Text
from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.grouping import group_by, totals

OBSERVED, SUPPRESSED = "observed", "suppressed"

# A sum that is further off than this has a typo in it, however few digits were typed.
MOST_RESCALING = 0.02
# A sum that is off by a smaller share is off only by the arithmetic.
SUM_WITHIN = 1e-9
# How far from its true value a rounded figure can be, in units of its last digit.
HALF_A_DIGIT = 0.5 * (1 + SUM_WITHIN)


@frozen
class RoundedSums:
    """Sums of rounded figures, each with the sum of those figures' last digits."""

    values: Floats
    last_digits: Floats

    def round_to(self, expected: Floats | float) -> Mask:
        """Where rounding explains the gap between a sum and what it should be."""
        by_rounding = np.minimum(HALF_A_DIGIT * self.last_digits, MOST_RESCALING * expected)
        return np.asarray(np.abs(self.values - expected) <= np.maximum(by_rounding, SUM_WITHIN * expected))


@entity
class Amounts:
    """A target's entries, in the order in which they were written."""

    # For each key, the code of each entry's level.
    codes: tuple[Indices, ...]
    # 3 × entries: the value, or NaN for `observed`; the place value of its last typed digit, 0.1 for 33.3; and its
    # leeway, which is how far above the value a suppressed cell may lie, and 0 for the others. All three add up.
    figures: Floats
    # The row of the table, or the leaf of the mapping, that each entry came from.
    origins: Indices
    has_percent_signs: bool = False
    # Whether they were summed over layers of a table that each sum to 100, and so are no counts.
    are_summed_percents: bool = False
    # For a mapping, each leaf's constant expression, whose value is still to be added to `figures`.
    expressions: tuple[Node, ...] = ()

    @property
    def is_observed(self) -> Mask:
        return np.asarray(np.isnan(self.figures[0]))

    @property
    def leeway(self) -> Floats:
        return np.asarray(self.figures[2])

    @property
    def is_suppressed(self) -> Mask:
        return self.leeway > 0

    def taken(self, entries: Indices) -> "Amounts":
        codes = tuple(own[entries] for own in self.codes)
        return replace(self, codes=codes, figures=self.figures[:, entries], origins=self.origins[entries])

    def summed(self) -> "Amounts":
        """The amounts with the entries of each cell added up into the first of them."""
        cells = group_by(*self.codes)
        return replace(self.taken(cells.first), figures=np.array([*map(cells.sums, self.figures)]))

    def in_every_group(self, groups: Cells) -> "Amounts":
        """The same amounts for each of some groups, whose keys come first."""
        count = len(self.origins)
        repeated = self.taken(np.tile(np.arange(count), len(groups)))
        return replace(repeated, codes=(*(own.repeat(count) for own in groups.codes), *repeated.codes))

    def are_shares_of(self, parts: Indices, *wholes: float) -> bool:
        """Whether the entries fall into several parts, and every part sums to the same one of these wholes."""
        groups = group_by(parts)
        sums = sums_of(groups.of_row, len(groups), *self.figures[:2])
        return len(groups) > 1 and any(sums.round_to(whole).all() for whole in wholes)

    def refuse_repeats(self, keys: Sequence[Levels], locate: Callable[[int], Position]) -> None:
        """Raises if a cell has two entries. `locate` gives the position of an origin."""
        if repeat := group_by(*self.codes).first_repeat():
            cell = Cells(tuple(keys), self.codes).name(repeat[1])
            raise invalid("margin", f"the target has {cell} twice", locate(int(self.origins[repeat[1]])))


def sums_of(parts: Indices, count: int, values: Floats, last_digits: Floats) -> RoundedSums:
    """The sum of the entries in each of `count` parts."""
    return RoundedSums(totals(parts, values, count), totals(parts, last_digits, count))


def all_observed(cells: Cells) -> Amounts:
    """The amounts of `target: observed`, which take no memory however many the cells are."""
    figures = np.broadcast_to([[np.nan], [0], [0]], (3, len(cells)))
    return Amounts(cells.codes, figures, np.broadcast_to(np.intp(0), len(cells)))


def depth_of(target: Document | None) -> int:
    """How many variables a nested mapping has levels for."""
    return 1 + depth_of(next(iter(target.values()), None)) if isinstance(target, Entries) else 0


def from_mapping(target: Entries, keys: Sequence[Levels], parse: Callable[[Text], Node | None]) -> Amounts:
    """The amounts of `{level: {level: amount, …}, …}`. `parse` gives None for the word `suppressed`."""
    paths, texts = zip(*_leaves(target, (), len(keys)), strict=True)
    codes = tuple(np.array([key.learn_typed(path[at]) for path in paths], np.intp) for at, key in enumerate(keys))
    figures, expressions = np.zeros((3, len(texts))), []
    for leaf, text in enumerate(texts):
        bare, tree = Text(text.text.removesuffix("%").strip(), text.position, text.quoted, text.verbatim), None
        if text.is_null and not text.text:
            hint = f"write a decimal with a point and no thousands marks, or `{SUPPRESSED}` if it is not known"
            raise invalid("margin", "this level has no target", text.position, hint)
        if text.text == OBSERVED:
            figures[0, leaf] = np.nan
        elif text.is_null or not (tree := parse(bare)):
            figures[2, leaf] = np.inf
        else:
            figures[1, leaf] = _last_digit(bare.text)
        expressions.append(tree or constant(0, keys[0].tree.span))
    has_signs = any(text.text.endswith("%") for text in texts)
    amounts = Amounts(codes, figures, np.arange(len(texts)), has_signs, expressions=tuple(expressions))
    amounts.refuse_repeats(keys, lambda leaf: texts[leaf].position)
    return amounts


def _leaves(node: Document, path: tuple[str, ...], depth: int) -> Iterator[tuple[tuple[str, ...], Text]]:
    """Each amount of a nested mapping, with the levels that lead to it."""
    if len(path) == depth and isinstance(node, Text):
        yield path, node
    elif len(path) < depth and isinstance(node, Entries) and node:
        for level, inner in node.items():
            yield from _leaves(inner, (*path, level), depth)
    else:
        shape = "{level: " * depth + "number" + "}" * depth
        raise invalid("margin", f"this target needs a level for each variable: `{shape}`", node.position)


def _last_digit(text: str) -> float:
    """The place value of a decimal's last digit. Any other expression is exact, and has 0."""
    try:
        return float(10.0 ** min(int(Decimal(text).as_tuple().exponent), 300))
    except (InvalidOperation, ValueError):
        return 0
