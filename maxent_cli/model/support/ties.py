"""`same_ratio`: rows whose weights move together.

If each feature is replaced by its mean in the row's group, every row of a group has one score, and so one ratio. For
weights of that form the constraints say what they said before (Lemaître and Dufour 1987, Survey Methodology 13).
"""

from dataclasses import replace

from maxent_cli.diagnostics import invalid
from maxent_cli.model.evaluation.levels import Levels
from maxent_cli.model.resolution.symbols import Symbols
from maxent_cli.model.support.kinds import Rows, Support
from maxent_cli.problem.nodes import Text


def with_ties(support: Support, written: Text, symbols: Symbols) -> Support:
    """The support with its rows grouped by the key `same_ratio`."""
    if not isinstance(support, Rows):
        raise invalid(
            "unsupported", "`same_ratio` ties the rows of a table, and this `support` is not one", written.position
        )
    space = support.space
    tree = symbols.key(written)
    return replace(support, space=replace(space, ties=space.points.flat(Levels(tree).codes(space.scope, learn=True))))
