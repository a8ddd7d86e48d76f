"""The two kinds of column in a table of targets: levels and amounts."""

import re

import numpy as np

from maxent_cli.diagnostics import invalid
from maxent_cli.language.labels import Labels
from maxent_cli.language.writing import write_value
from maxent_cli.model.evaluation.levels import Levels
from maxent_cli.model.evaluation.points import levels_of
from maxent_cli.model.margins.targets import OBSERVED, SUPPRESSED, Typed
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.table import Table

# What statistical offices print in place of a figure that they withhold: *, .., x, (D), [c], np.
_WITHHELD = re.compile(rf"[(\[]?(?:[*.:#–—-]+|…|[a-z]|n\.?[ap]\.?|#?n/a|nan|null|{SUPPRESSED})?[)\]]?", re.IGNORECASE)
_BELOW = re.compile(r"(?:<=?|≤) ?([1-9]\d{0,2})")


def column_name(key: Levels) -> str:
    return key.tree.word if key.tree.kind == "name" else key.tree.span.text


def level_texts(table: Table, column: str, key: Levels) -> list[str]:
    """As `Levels.learn_typed` takes them."""
    cells = table.labels(column) if isinstance(next(iter(key.values), ""), str) else table.unjudged(column)
    levels = levels_of(cells)
    for row, level in enumerate(levels):
        if level is None or level != level:
            raise invalid("bad-cell", f"the value of `{column}` is missing", table.position(row, column))
    return [*map(write_value, levels)]


def learnt(key: Levels, texts: list[str]) -> Indices:
    code_of = {text: key.learn_typed(text) for text in dict.fromkeys(texts)}
    return np.array([code_of[text] for text in texts], np.intp)


def amounts_in(table: Table, column: str) -> Typed:
    """An entry for each row, as yet without its levels."""
    labels = table.labels(column)
    texts = [*labels.levels, None]
    leeway, is_observed = np.array([*map(_leeway, texts)]), np.array([text == OBSERVED for text in texts])
    readable = table
    for code in np.intersect1d(labels.codes % len(texts), np.flatnonzero((leeway > 0) | is_observed)).tolist():
        readable = readable.replacing(column, texts[code], "0")
    amounts = readable.amounts(column)
    if (amounts < 0).any():
        raise invalid("range", "a margin's target must be at least 0", table.position(int(amounts.argmin()), column))
    return Typed(
        (),
        np.where(is_observed[labels.codes], np.nan, amounts),
        np.where((leeway > 0) | is_observed, 0, 1)[labels.codes] * readable.last_digit(column),
        leeway[labels.codes],
        any(level.endswith("%") for level in labels.levels),
        table.position,
        np.arange(table.size),
    )


def _leeway(text: str | None) -> float:
    if below := _BELOW.fullmatch(text or ""):
        return float(below[1])
    return np.inf if _WITHHELD.fullmatch(text or "") else 0.0


def is_numeric(table: Table, column: str) -> bool:
    cells = table.unjudged(column)
    return (
        any(level[:1].isdigit() for level in cells.levels)
        if isinstance(cells, Labels)
        else bool(np.isfinite(cells).any())
    )
