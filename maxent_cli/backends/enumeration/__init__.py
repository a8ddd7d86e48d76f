"""Finite supports, with every outcome listed: in memory, or a block at a time for a streamed table.

Given `E[x] = 4.5` on the faces of a die, `solve` returns a `FiniteAnswer` with six probabilities and λ = 0.371.

    matrix.py, limits.py        the constraints as features and targets, and the link with its caps
    problem.py                  the two together, as a `Problem` for the driver
    oracle.py, covariance.py    the log-partition and its Hessian
    linear.py                   the linear program, for conflicts and ranges
    verifier.py, witness.py     the audit, by sums of its own
    answer.py                   what the answer reports
"""

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Rows
from maxent_cli.model.support.large_grid import LargeGrid, require_room

NAME = "enumeration"


def cost(model: Model, request: Request) -> float:
    support, count = model.support, max(len(model.constraints), 1)
    if isinstance(support, LargeGrid):
        require_room(support.size, support.position)
        return support.size * count
    return support.space.size * count


def solve(model: Model, request: Request) -> Answer | Failure:
    if _is_streamed(model):
        from maxent_cli.backends.enumeration.streamed.solving import solve_streamed

        return solve_streamed(model, request)
    from maxent_cli.backends.enumeration.solving import solve_listed

    return solve_listed(model.listed(), request)


def check(model: Model, request: Request) -> Failure | None:
    if _is_streamed(model):
        from maxent_cli.backends.enumeration.streamed.solving import check_streamed

        return check_streamed(model)
    from maxent_cli.backends.enumeration.solving import check_listed

    return check_listed(model.listed())


def _is_streamed(model: Model) -> bool:
    return isinstance(model.support, Rows) and not model.support.is_listed
