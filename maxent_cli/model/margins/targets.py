"""A margin's target as typed, in probabilities, percents or counts; and its form as a nested mapping."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from maxent_cli.diagnostics import Position, invalid, listed, suggestion
from maxent_cli.language.writing import write_value
from maxent_cli.model.evaluation.levels import Levels, joined
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.margins.cells import Cells, cells_numbered
from maxent_cli.problem.nodes import Entries, Text
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices, Mask

OBSERVED, SUPPRESSED = "observed", "suppressed"

# A sum that is further off than this has a typo in it, however few digits were typed.
MOST_RESCALING = 0.02
# A sum that is off by a smaller share is off only by the arithmetic.
SUM_WITHIN = 1e-9


def rounding_of(last_digits: float) -> float:
    """How far from their true sum some rounded figures can add up, given the sum of their last digits."""
    return last_digits / 2 * (1 + SUM_WITHIN)


@frozen
class Typed:
    """One entry a cell. An amount of NaN stands for `observed`."""

    codes: tuple[Indices, ...]
    amounts: Floats
    last_digits: Floats
    # How far above its amount a suppressed cell may lie, and 0 for the others.
    leeway: Floats
    # Whether the amounts have a `%`, or sum to 100 in each part of the table that they were summed from.
    are_percents: bool
    # Of an entry as it was read, which `origins` numbers.
    locate: Callable[[int], Position]
    origins: Indices

    @property
    def observed(self) -> Mask:
        return np.isnan(self.amounts)

    @property
    def suppressed(self) -> Mask:
        return self.leeway > 0

    def sums_to_one_whole(self, parts: Indices, wholes: Sequence[float]) -> bool:
        """Whether there are several parts, and each sums to the same one of these, within its rounding."""
        sums, digits = (np.bincount(parts, own)[np.unique(parts)] for own in (self.amounts, self.last_digits))
        slack = np.minimum(rounding_of(1) * digits, MOST_RESCALING * sums) + SUM_WITHIN
        return len(sums) > 1 and any((np.abs(sums - whole) <= slack).all() for whole in wholes)

    def position(self, cell: int) -> Position:
        return self.locate(int(self.origins[cell]))

    def taken(self, cells: Indices) -> "Typed":
        return replace(
            self,
            codes=tuple(own[cells] for own in self.codes),
            amounts=self.amounts[cells],
            last_digits=self.last_digits[cells],
            leeway=self.leeway[cells],
            origins=self.origins[cells],
        )


def all_observed(cells: Cells, position: Position) -> Typed:
    zeros = np.broadcast_to(0.0, len(cells))
    origins = np.broadcast_to(np.intp(0), len(cells))
    return Typed(cells.codes, np.broadcast_to(np.nan, len(cells)), zeros, zeros, False, lambda _: position, origins)


def from_mapping(target: Entries, keys: Sequence[Levels], names: Names) -> Typed:
    paths, texts = zip(*_leaves(target, (), len(keys)), strict=True)
    codes = tuple(np.array([key.learn_typed(path[at]) for path in paths], np.intp) for at, key in enumerate(keys))
    amounts, digits, leeway = np.array([_amount(text, names) for text in texts]).T
    has_sign = any(text.text.endswith("%") for text in texts)
    return Typed(codes, amounts, digits, leeway, has_sign, lambda at: texts[at].position, np.arange(len(texts)))


def depth_of(target: Any) -> int:
    return 1 + depth_of(next(iter(target.values()), None)) if isinstance(target, Entries) else 0


def _leaves(node: Any, path: tuple[str, ...], depth: int) -> Iterator[tuple[tuple[str, ...], Text]]:
    if len(path) == depth and isinstance(node, Text):
        yield path, node
    elif len(path) < depth and isinstance(node, Entries) and node:
        for level, inner in node.items():
            yield from _leaves(inner, (*path, level), depth)
    else:
        shape = "{level: " * depth + "number" + "}" * depth
        raise invalid("margin", f"this target needs a level for each variable: `{shape}`", node.position)


def _amount(text: Text, names: Names) -> tuple[float, float, float]:
    """With its last digit and its leeway."""
    if text.text == OBSERVED:
        return np.nan, 0, 0
    if (text.text == SUPPRESSED and SUPPRESSED not in names.params) or (text.is_null and text.text):
        return 0, 0, np.inf
    if text.is_null:
        hint = f"write a decimal with a point and no thousands marks, or `{SUPPRESSED}` if it is not known"
        raise invalid("margin", "this level has no target", text.position, hint)
    bare = Text(text.text.removesuffix("%").strip(), text.position, text.quoted, text.verbatim)
    amount = names.amount(bare, "a margin's target")
    try:
        return amount, 10.0 ** min(int(Decimal(bare.text).as_tuple().exponent), 300), 0
    except (InvalidOperation, ValueError):
        return amount, 0, 0


def in_every_group(typed: Typed, groups: Cells) -> Typed:
    each = len(typed.amounts)
    repeated = typed.taken(np.tile(np.arange(each), len(groups)))
    return replace(repeated, codes=(*(np.repeat(own, each) for own in groups.codes), *repeated.codes))


def first_repeat(numbers: Indices) -> tuple[int, int] | None:
    """The places of the first number to come twice."""
    _, first, which = np.unique(numbers, return_index=True, return_inverse=True)
    if len(first) == len(numbers):
        return None
    again = int((first[which] != np.arange(len(numbers))).argmax())
    return int(first[which[again]]), again


def require_each_cell_once(cells: Cells, typed: Typed, held: Indices, position: Position) -> None:
    """`held` numbers the cells that hold an outcome."""
    numbers = joined(cells.codes, [*map(len, cells.keys)], position)
    if repeat := first_repeat(numbers):
        raise invalid("margin", f"the target has {cells.name(repeat[1])} twice", typed.position(repeat[1]))
    if len(left_out := cells_numbered(cells.keys, np.setdiff1d(held, numbers))):
        names = listed((f"`{name}`" for name in left_out.names(slice(None))), 4)
        hint = "give it a target: a number, 0 to remove its outcomes, or `observed` to keep its share"
        for key, absent, named in zip(cells.keys, left_out.codes, cells.codes, strict=True):
            levels = [*map(write_value, key.values)]
            if absent[0] not in named and (near := suggestion(levels[absent[0]], (levels[code] for code in named))):
                hint += f"; or is it the same as {near.removeprefix('did you mean ')}"
        raise invalid("level-left-out", f"the support has {names}, which the target leaves out", position, hint)
