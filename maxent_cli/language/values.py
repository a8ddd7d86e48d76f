"""What an expression evaluates to, and how one kind of value stands in for another."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from maxent_cli.language.anchored import Anchored
from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.language.rounding import Numbers
from maxent_cli.language.tree import Definition, Node

# A `str` is a label written in the expression. NaN marks what is missing or undefined, in conditions too.
Value = Numbers | Anchored | Labels | str


_DRESSED_NUMBER = re.compile(r"[-(]?[$€£¥]? ?-?[0-9][0-9.,]* ?[%$€£¥)]?")


# A hint compares a word with every known one, so hints for each of many mistakes would take a quadratic time.
_MOST_HINTS = 20


class HintBudget:
    """Allows a hint for the first few distinct words that are asked about."""

    def __init__(self) -> None:
        self._words: set[str] = set()

    def allows(self, word: str) -> bool:
        if len(self._words) < _MOST_HINTS:
            self._words.add(word)
        return word in self._words


class Scope(ABC):
    """Gives values to the leaves of a resolved tree: its columns, its slots and its statistics."""

    # Whether a label that a variable never takes is a mistake. In new data it is merely absent.
    knows_all_labels = True
    # Comparisons that are known to hold everywhere in it, and so need no evaluating.
    truths: Sequence[Node] = ()

    @abstractmethod
    def value_of(self, leaf: Node) -> Value:
        """The value of a column, a slot or a statistic. It raises for one that has no meaning here."""

    @cached_property
    def feature_values(self) -> dict[Definition, Value]:
        """The values of the features that have been evaluated here so far."""
        return {}

    @cached_property
    def hints(self) -> HintBudget:
        return HintBudget()


def as_numbers(value: Value, node: Node) -> Numbers:
    """A value as floats. For labels that are no numbers it raises, at `node`."""
    if isinstance(value, Anchored):
        return value.collapsed()
    if isinstance(value, Labels) and value.readings is not None:
        return np.append(value.readings, np.nan)[value.codes]
    if isinstance(value, Labels | str):
        example = value if isinstance(value, str) else next(iter(value.levels), "")
        hint = None if isinstance(value, str) else f'compare it with one, as in `{node.span.text} = "{example}"`'
        if isinstance(value, Labels) and _DRESSED_NUMBER.fullmatch(example):
            hint = f'a cell such as "{example}" is text: save the column as plain numbers, with no % or currency'
        noun = "is a label" if isinstance(value, str) else "holds labels"
        raise node.span.error("type", f"`{node.span.text}` {noun}, where a number is needed", hint)
    return value.astype(np.float64) if value.dtype == bool else value


def as_condition(value: Value, node: Node) -> Numbers:
    """A value as a condition: bool, or 0, 1 and NaN if it is unknown anywhere."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype == bool:
        return value
    numbers = as_numbers(value, node)
    return unknown_where(np.isnan(numbers), numbers != 0)


def is_missing(value: Value) -> Numbers:
    if isinstance(value, Labels | str):
        return np.asarray(as_labels(value).codes == MISSING)
    return np.asarray(np.isnan(value.collapsed() if isinstance(value, Anchored) else value))


def unknown_where(unknown: Numbers, holds: Numbers) -> Numbers:
    """`holds`, with NaN where it is unknown. It keeps its type if that is nowhere."""
    return np.where(unknown, np.nan, holds) if unknown.any() else holds


def as_labels(value: Labels | str) -> Labels:
    return value if isinstance(value, Labels) else Labels(np.zeros((), np.intp), (value,))


def on_shared_levels(first: Labels, second: Labels) -> tuple[Labels, Labels]:
    """Two columns of labels recoded to one list of levels, which starts with the first's."""
    if first.levels is second.levels:
        return first, second
    known = first.code_of
    others = {level: code for code, level in enumerate((own for own in second.levels if own not in known), len(known))}
    recode = np.array([*(known.get(level, others.get(level)) for level in second.levels), MISSING], np.intp)
    levels = (*first.levels, *others) if others else first.levels
    return Labels(first.codes, levels), Labels(recode[second.codes], levels)
