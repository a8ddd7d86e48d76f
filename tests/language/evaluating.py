"""Expressions on four outcomes, with no problem around them."""

import numpy as np

from maxent_cli.diagnostics import Position
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.functions import CONSTANTS
from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.tree import Source
from maxent_cli.language.values import Scope

X = [-2.0, 0.0, 1.0, 3.0]
VALUES = {
    "x": np.array(X),
    "gap": np.array([1, np.nan, 2, 3]),
    "w": Labels(np.array([0, 1, 2, 0]), ("dans", "en", "à")),
    "maybe": Labels(np.array([0, MISSING, 0, 1]), ("yes", "no")),
    **dict.fromkeys(["größe.cm", "my name", "in"], np.ones(4)),
    **{name: np.array(value) for name, value in CONSTANTS.items()},
}


class FourOutcomes(Scope):
    def lookup(self, name):
        if name.word not in VALUES:
            raise name.span.error("unknown-name", name.word)
        return VALUES[name.word]

    def definition(self, name):
        return None

    def statistic(self, node):
        return 0.5


def source(text):
    return Source(text, Position("p.yaml", 1, 1), verbatim=True)


def values(text):
    with np.errstate(all="ignore"):
        return np.broadcast_to(numbers(parse_expression(source(text)), FourOutcomes()), 4)
