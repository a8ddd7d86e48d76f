"""Expressions on four outcomes, with no problem around them."""

import numpy as np

from maxent_cli.diagnostics import Position
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.tree import Source
from maxent_cli.language.values import Scope
from maxent_cli.model.resolution.symbols import OUTCOME, ColumnNames, Symbols

X = [-2.0, 0.0, 1.0, 3.0]
VALUES = {
    "x": np.array(X),
    "gap": np.array([1, np.nan, 2, 3]),
    "w": Labels(np.array([0, 1, 2, 0]), ("dans", "en", "à")),
    "maybe": Labels(np.array([0, MISSING, 0, 1]), ("yes", "no")),
    **dict.fromkeys(["größe.cm", "my name", "in"], np.ones(4)),
}
SYMBOLS = Symbols(columns=ColumnNames(VALUES))


class FourOutcomes(Scope):
    def value_of(self, leaf):
        if leaf.kind == "name":
            return VALUES[leaf.word]
        return SYMBOLS.env.value_of(leaf) if leaf.kind == "slot" else np.array(0.5)


def source(text):
    return Source(text, Position("p.yaml", 1, 1), verbatim=True)


def values(text):
    with np.errstate(all="ignore"):
        return np.broadcast_to(numbers(SYMBOLS.resolve(parse_expression(source(text)), OUTCOME), FourOutcomes()), 4)
