"""`x in [a, b, …]` in one pass over x, however long the list."""

from collections.abc import Sequence

import numpy as np

from maxent_cli.language.comparisons import Operand, compare
from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.language.rounding import Numbers
from maxent_cli.language.values import Scope, unknown_where


def among_constants(subject: Operand, options: Sequence[Operand], scope: Scope) -> Numbers | None:
    """Where the subject equals one of the options. None unless they are all constants of the subject's own kind."""
    value = subject[0]
    if isinstance(value, Labels) and all(isinstance(option, str) for option, _ in options):
        known, wanted = value.code_of, {option for option, _ in options}
        if scope.knows_all_labels and (stranger := next((each for each in options if each[0] not in known), None)):
            compare("=", subject, stranger, scope)  # for its error
        is_wanted = np.array([*(level in wanted for level in value.levels), False])
        return unknown_where(value.codes == MISSING, is_wanted[value.codes])
    constants = [option for option, _ in options if isinstance(option, np.ndarray | np.generic) and not option.ndim]
    if not isinstance(value, np.ndarray) or not options or len(constants) < len(options):
        return None
    ordered = np.sort(np.array(constants, np.float64))
    if np.isnan(ordered[-1]):
        return None
    # Equality allows for rounding, so the match may lie on either side.
    above = np.searchsorted(ordered, value)
    neighbours = (ordered[np.clip(at, 0, len(ordered) - 1)] for at in (above - 1, above))
    lower, upper = (compare("=", subject, (np.asarray(each), options[0][1]), scope) for each in neighbours)
    either: Numbers = np.maximum(lower, upper)
    return either
