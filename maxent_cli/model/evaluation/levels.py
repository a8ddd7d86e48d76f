"""Distinct values as integer codes, alone and in combination."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maxent_cli.language.evaluate import evaluate
from maxent_cli.language.labels import MISSING, Column, Labels, length_of
from maxent_cli.language.tree import CONDITIONS, Node, unwrapped
from maxent_cli.language.uses import uses
from maxent_cli.language.values import as_labels, as_numbers
from maxent_cli.language.writing import write_value
from maxent_cli.model.evaluation.judging import fault_at
from maxent_cli.model.evaluation.points import Level, Points, PointScope
from maxent_cli.model.support.domains import TRUTHS
from maxent_cli.solver.arrays import Indices, Mask
from maxent_cli.solver.grouping import Groups, group_by, occurring
from maxent_cli.tables.levels import numeral
from maxent_cli.tables.table import Table

# Combinations of an expression's own variables that are looked through for its values: about a second's work.
_MOST_COMBINATIONS = 2**24


def values_at(tree: Node, scope: PointScope) -> Column:
    """A tree's numbers, truths or labels on its own axes, with as many dimensions as the points have."""
    value = evaluate(tree, scope)
    blank = np.zeros([1] * len(scope.points.shape), bool)
    if isinstance(value, Labels | str):
        labels = as_labels(value)
        return labels if labels.codes.ndim == blank.ndim else labels.with_codes(labels.codes + blank)
    is_bool = getattr(value, "dtype", None) == np.bool_
    column: Column = (value if is_bool else as_numbers(value, tree)) + blank
    return column


def grouped(keys: Sequence[Node], scope: PointScope) -> Groups:
    """The points that agree on these trees. With none, all are one group."""
    columns = [values_at(key, scope) for key in keys] or [np.zeros(1)]
    return group_by(*(scope.points.flat(own.codes if isinstance(own, Labels) else own) for own in columns))


def distinct(values: Column) -> tuple[list[Level], Indices]:
    """Possible levels, and each cell's code or `MISSING`. Numbers that differ only by rounding are one level."""
    if isinstance(values, Labels):
        return list(values.levels), values.codes
    if values.dtype == bool:
        return [False, True], values.astype(np.intp)
    least, greatest = (values.min(), values.max()) if values.size else (0, np.inf)
    if greatest - least < max(1000, values.size / 100) and ((whole := values.astype(np.intp)) == values).all():
        return (least + np.arange(greatest - least + 1, dtype=np.float64)).tolist(), whole - int(least)
    unique, codes = np.unique(values, return_inverse=True)
    code_of: dict[Level, int] = {}
    recode = [
        code_of.setdefault(_tidy(value), len(code_of)) if math.isfinite(value) else MISSING for value in unique.tolist()
    ]
    return list(code_of), np.array(recode, np.intp)[codes].reshape(values.shape)


def _before_gathering(tree: Node, scope: PointScope) -> tuple[Column, Indices | slice]:
    """A tree's values, and which of them each point has. A column of a join is judged before it is repeated."""
    is_column = tree.kind == "name" and not tree.definition and len(scope.points.shape) == 1
    if is_column and (located := scope.points.locate(tree.word)):
        part, name = located
        if part.rows is None and (origin := part.origin(name)):
            return origin
    return values_at(tree, scope), slice(None)


def _tidy(value: float) -> float:
    return value if value.is_integer() else float(f"{value:.14g}")


class Levels:
    """The levels of one expression, numbered as they are first met."""

    def __init__(self, tree: Node, known: Sequence[Level] = ()) -> None:
        self.tree = tree
        self._code_of = {level: code for code, level in enumerate(known)}
        # The numbers that a table spells with leading zeros.
        self._spellings: Mapping[Any, str] = {}

    def __len__(self) -> int:
        return len(self._code_of)

    @property
    def values(self) -> list[Level]:
        return list(self._code_of)

    @property
    def captions(self) -> list[str]:
        return [self._spellings.get(level) or write_value(level) for level in self._code_of]

    def codes(
        self, scope: PointScope, *, learn: bool = False, among: Mask | None = None, may_be_missing: bool = False
    ) -> Indices:
        """`MISSING` for a level that is not known. When learning, a missing value is by default an error."""
        values, rows = _before_gathering(self.tree, scope)
        if isinstance(values, Labels) and values.readings is not None and self._holds_numbers:
            values = as_numbers(values, self.tree)
        levels, codes = distinct(values)
        if not isinstance(rows, slice):
            # If each row of a joined table has its own level, as an identifier does, the rows serve as the codes.
            codes = rows if np.array_equal(codes, np.arange(len(codes))) else codes[rows]
        if learn and not may_be_missing and codes.min(initial=0) == MISSING:
            absent = scope.points.flat(codes == MISSING) & (True if among is None else among)
            if absent.any():
                raise fault_at(int(absent.argmax()), "undefined", self.tree, scope, int(absent.sum()))
        if learn and not self._code_of and not isinstance(values, Labels):
            self._learn_spellings(scope)
        return self.recoded(levels, codes, learn=learn)

    def _learn_spellings(self, scope: PointScope) -> None:
        located = scope.points.locate(self.tree.word) if self.tree.kind == "name" and not self.tree.definition else None
        if located and isinstance(table := located[0].columns, Table):
            self._spellings = table.padded_numbers(located[1])

    def recoded(self, levels: Sequence[Level], codes: Indices, *, learn: bool) -> Indices:
        if learn:
            for code in occurring(codes, len(levels)).tolist():
                self._code_of.setdefault(self._as_known(levels[code]), len(self._code_of))
        recode = [self._code_of.get(level, MISSING) for level in levels]
        if MISSING in recode:
            recode = [self._code_of.get(self._as_known(level), MISSING) for level in levels]
        return codes if recode == list(range(len(recode))) else np.array([*recode, MISSING], np.intp)[codes]

    def _as_known(self, level: Level) -> Level:
        """Each program spells true and false in its own way."""
        if level in self._code_of or isinstance(level, float) or (word := str(level).lower()) not in TRUTHS:
            return level
        return next((known for known in (word, word.upper(), word.title()) if known in self._code_of), level)

    @property
    def _holds_numbers(self) -> bool:
        return bool(self._code_of) and not isinstance(next(iter(self._code_of)), str)

    def knows(self, text: str) -> bool:
        return self._typed(text) in self._code_of

    def learn_typed(self, text: str) -> int:
        return self._code_of.setdefault(self._typed(text), len(self._code_of))

    def _typed(self, text: str) -> Level:
        level: Level | None = text
        if self._holds_numbers:
            level = TRUTHS.get(text.lower(), numeral(text))
        level = text if level is None else _tidy(level) if isinstance(level, float) else level
        return self._as_known(level)


def require_finitely_many(tree: Node, endless: Sequence[str]) -> None:
    """Raises unless an argument of `entropy(…)` has finitely many values, though these variables of it have not."""
    if endless and unwrapped(tree).kind not in CONDITIONS:
        hint = f"`{endless[0]}` has no finite domain; use conditions on it, as in `entropy({endless[0]} > 1)`"
        raise tree.span.error(
            "unsupported", "`entropy(…)` takes variables and features with finitely many values", hint
        )


def possible_values(tree: Node, domains: Mapping[str, Column]) -> list[Level]:
    """The values that an expression takes on the grid of its own variables. Some may never occur in the support."""
    if unwrapped(tree).kind in CONDITIONS:
        return [False, True]
    used = uses(tree).columns
    require_finitely_many(tree, [name for name in used if name not in domains])
    own = {name: domains[name] for name in used}
    if math.prod(map(length_of, own.values())) > _MOST_COMBINATIONS:
        raise tree.span.error("undefined", f"`{tree.span.text}` depends on too many variables to list its values")
    levels, codes = distinct(values_at(tree, PointScope(Points.grid(own))))
    return [levels[code] for code in occurring(codes, len(levels)).tolist()]
