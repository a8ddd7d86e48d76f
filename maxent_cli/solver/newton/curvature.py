"""What the structure of the features offers for solving with their covariance. By default, only its diagonal."""

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.newton.conjugate_gradients import Operator, Stop, conjugate_gradients


class Subsystem:
    """covariance + diag(ridge) among some of the columns. `diagonal` is about that matrix's.

    The arguments are of all columns. The attributes and methods take only the chosen ones.
    """

    def __init__(
        self, covariance: Operator, columns: Mask, diagonal: Floats, ridge: Floats, inverse: Operator | None = None
    ) -> None:
        """`inverse` is a better guess at the matrix's inverse than its diagonal gives."""
        self._covariance, self._columns = covariance, columns
        self.diagonal, self.ridge = diagonal[columns], ridge[columns]
        self._inverse = inverse

    def widened(self, vector: Floats) -> Floats:
        """With 0 for the other columns."""
        whole = np.zeros(len(self._columns))
        whole[self._columns] = vector
        return whole

    def times(self, vector: Floats) -> Floats:
        return self._covariance(self.widened(vector))[self._columns] + self.ridge * vector

    def size(self, residual: Floats) -> float:
        return float(np.sqrt(residual / self.diagonal @ residual))

    def flat_groups(self, free: Mask) -> Indices:
        """Free columns have the same number if adding a constant to all their multipliers is known to change no p."""
        return np.arange(len(free))

    def preconditioner(self, free: Mask) -> Operator:
        inverse, diagonal = self._inverse, self.diagonal
        return lambda residual: inverse(residual) * free if inverse else residual / diagonal

    def solve(self, free: Mask, right: Floats, stop: Stop) -> Floats:
        """On the free columns, with 0 on the others."""
        precondition = self.preconditioner(free)
        return conjugate_gradients(
            lambda vector: self.times(vector) * free, right * free, self.diagonal, stop, precondition
        )


class Curvature:
    # A Newton step that promises to lower the dual by more than this is far outside the reach of its quadratic model.
    most_gain = np.inf
    # Whether, without noise, there are as a rule thousands.
    has_flat_directions = False

    def root(self) -> Floats | None:
        """R with covariance RᵀR, if there is a cheap way to it."""
        return None

    def damping(self, gradient: Floats, diagonal: Floats, share: Floats) -> Floats:
        """What to add to the diagonal for a Newton step from here: these shares of it, or what the structure says."""
        return share * diagonal

    def subsystem(self, times: Operator, columns: Mask, diagonal: Floats, ridge: Floats) -> Subsystem:
        return Subsystem(times, columns, diagonal, ridge)

    def solve(
        self, times: Operator, free: Mask, right: Floats, diagonal: Floats, ridge: Floats, accuracy: float
    ) -> Floats:
        system = self.subsystem(times, free, diagonal, ridge)
        return system.widened(system.solve(free[free], right[free], Stop(accuracy, self.most_gain)))
