"""Going: use `ListedProblem`."""

from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Mask


@frozen
class Face:
    """λ runs off to infinity along `direction`, and that holds some outcomes at their limits."""

    direction: Floats
    down: Mask
    up: Mask


Program = ListedProblem
