"""The dual's Hessian: the features' covariance, plus σ² on the diagonal. Three forms, by size and conditioning."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from maxent_cli.solver.arrays import TINY, Floats, Mask
from maxent_cli.solver.program import Program

# Floating-point operations that each form may cost before the next takes over.
_CHEAP_ROOT = 2e7
_AFFORDABLE_ROOT = 2e10
_MOST_COLUMNS = 1000
_MOST_DENSE_COLUMNS = 3000
_CHUNK_CELLS = 2**21
# A pull along a flat direction that is smaller than this is rounding.
_NOISE = 1e-11
_FLAT_STRIDE = 1e3
_MOST_BLUR = 1e-4
_ROUGH_ACCURACY = 1e-4
# For one round of the search for active intervals. The next round takes up what is left.
_ROUND_ACCURACY = 0.1


class Curvature(ABC):
    # Each column's root mean square. Dividing by it makes every test here free of units.
    scale: Floats
    # How many linear solves one Newton step may spend on finding the active intervals.
    rounds: int
    # And how many more a round may spend, where rounds are too few to meet the corners one at a time.
    corrections = 0

    @abstractmethod
    def times(self, vector: Floats) -> Floats:
        """The covariance alone, without σ²."""

    @abstractmethod
    def solve(self, free: Mask, right: Floats, accuracy: float) -> Floats:
        """x with H x = right on the free columns, and 0 on the others."""

    @abstractmethod
    def flat_part(self, free: Mask, vector: Floats) -> Floats:
        """The part of a vector along which there is no curvature."""

    def dependent(self, among: Mask) -> Mask:
        """The columns that are known to be combinations of others."""
        return np.zeros(len(among), bool)

    def disagreement(self, free: Mask, pull: Floats, room: Floats) -> Floats:
        """The part of a pull that no step can remove, shared among dependent columns by the room that each has."""
        return np.zeros(len(pull))


def curvature_of(program: Program, weights: Floats) -> Curvature:
    features = program.features
    rows = features.size + int(np.count_nonzero(program.targets.sigma))
    root_cost = rows * features.count * min(rows, features.count)
    is_joint = len(program.region.shares) == 1
    most_columns = _MOST_DENSE_COLUMNS if features.is_dense else _MOST_COLUMNS
    if root_cost <= _CHEAP_ROOT or (rows < features.count and root_cost <= _AFFORDABLE_ROOT / 100):
        return _Root(program, weights)
    if features.count > most_columns or not (is_joint or root_cost <= _AFFORDABLE_ROOT / 10 or features.is_dense):
        return _MatrixFree(program, weights)
    gram = Gram(program, weights)
    return _Root(program, weights) if root_cost <= _AFFORDABLE_ROOT and gram.lost_a_direction(weights) else gram


class _Explicit(Curvature):
    """Solves through the eigenvectors of the scaled Hessian, which reveal dependent constraints."""

    def __init__(self, program: Program, weights: Floats, squares: Floats, cost: float) -> None:
        self._program = program
        size = np.sqrt(squares + program.targets.variance)
        # A column that is little more than rounding must not be blown up to mingle with the rest.
        self.scale = np.where(size > 0, np.maximum(size, program.targets.leeway(size) / _MOST_BLUR), 1.0)
        self._noise = program.targets.sigma / self.scale
        self._blur = program.targets.leeway(self.scale) / self.scale * program.targets.hard
        # The size of a telling pull or step. A crowd of bosons has weights far above 1.
        self._unit = max(1.0, float(weights.sum())) ** -0.5
        self.rounds = int(min(max(1e9 / max(cost, 1), 6), 20 + 3 * len(squares)))
        self._last: tuple[Mask, Floats, Floats] | None = None

    @abstractmethod
    def _decompose(self, free: Mask) -> tuple[Floats, Floats]:
        """The eigenvalues that stand clear of the arithmetic's rounding, and their eigenvectors as columns."""

    def _spectrum(self, free: Mask) -> tuple[Floats, Floats]:
        if self._last is None or not np.array_equal(self._last[0], free):
            values, vectors = self._decompose(free)
            # Features that differ only by the rounding of their values are dependent.
            clear = np.sqrt(values) * self._unit > self._blur[free] @ np.abs(vectors)
            self._last = free.copy(), values[clear], vectors[:, clear]
        return self._last[1:]

    def solve(self, free: Mask, right: Floats, accuracy: float) -> Floats:
        solution = np.zeros(len(right))
        if not free.any():
            return solution
        values, vectors = self._spectrum(free)
        pull = (right / self.scale)[free]
        along = pull @ vectors
        step = vectors @ (along / values)
        if len(values) < len(pull):
            # The dual is linear along a flat direction: stride on, until a corner or the line search ends the step.
            flat = pull - vectors @ along
            flat -= vectors @ (flat @ vectors)
            size = float(np.linalg.norm(flat))
            if size > _NOISE * max(self._unit, float(np.linalg.norm(pull))) and size**2 > self._blur[free] @ abs(flat):
                step += flat * max(_FLAT_STRIDE * self._unit / size, 1)
        solution[free] = step
        return solution / self.scale

    def flat_part(self, free: Mask, vector: Floats) -> Floats:
        flat = np.zeros(len(vector))
        if free.any() and (vectors := self._spectrum(free)[1]).shape[1] < free.sum():
            scaled = (vector * self.scale)[free]
            flat[free] = scaled - vectors @ (scaled @ vectors)
        return flat / self.scale

    def dependent(self, among: Mask) -> Mask:
        found = np.zeros(len(among), bool)
        if among.any():
            found[among] = np.square(self._spectrum(among)[1]).sum(axis=1) < 1 - 1e-9
        return found

    def disagreement(self, free: Mask, pull: Floats, room: Floats) -> Floats:
        left = np.zeros(len(pull))
        if free.any():
            moves = self._spectrum(free)[1] * (self.scale / room)[free, None]
            left[free] = pull[free] - moves @ np.linalg.lstsq(moves, (pull / room)[free], rcond=None)[0] * room[free]
        return left


class _Root(_Explicit):
    """Keeps R with covariance RᵀR. Forming the covariance would square the condition number of x¹…x¹³."""

    def __init__(self, program: Program, weights: Floats) -> None:
        count = program.features.count
        root, squares = np.empty((0, count)), np.zeros(count)
        for block, block_squares in _centred_blocks(program, weights):
            root = np.vstack([root, block]) if len(root) else block
            root = np.asarray(np.linalg.qr(root, mode="r")) if len(root) > 4 * count > 0 else root
            squares += block_squares
        super().__init__(program, weights, squares, 10 * count * min(count, len(root)) ** 2)
        self._root = root / self.scale

    def times(self, vector: Floats) -> Floats:
        return self._root @ (vector * self.scale) @ self._root * self.scale

    def _decompose(self, free: Mask) -> tuple[Floats, Floats]:
        root, noise = self._root[:, free], self._noise[free]
        if noise.any():
            root = np.vstack([root, noise[noise > 0, None] * (np.flatnonzero(noise)[:, None] == np.arange(len(noise)))])
        _, singular, vectors = np.linalg.svd(root, full_matrices=False)
        clear = singular > 1e-13
        return singular[clear] ** 2, vectors[clear].T


class Gram(_Explicit):
    def __init__(self, program: Program, weights: Floats) -> None:
        features = program.features
        if len(program.region.shares) == 1:
            gram, sums = features.gram(weights), features.moments(weights)
            covariance, squares = gram - np.outer(sums, sums / (weights.sum() or 1)), np.diag(gram)
        else:
            covariance, squares = np.zeros((features.count, features.count)), np.zeros(features.count)
            for block, block_squares in _centred_blocks(program, weights):
                covariance += block.T @ block
                squares += block_squares
        super().__init__(program, weights, np.maximum(squares, 0), 10 * features.count**3)
        self._scaled = covariance / np.outer(self.scale, self.scale)

    def times(self, vector: Floats) -> Floats:
        return self._scaled @ (vector * self.scale) * self.scale

    def _decompose(self, free: Mask) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh(self._scaled[np.ix_(free, free)] + np.diag(self._noise[free] ** 2))
        clear = values > 1e-11
        return values[clear], vectors[:, clear]

    def lost_a_direction(self, weights: Floats) -> bool:
        """Whether a direction that looks flat here is only very gently curved."""
        probe = np.random.default_rng(0).standard_normal(len(self.scale)) / self.scale
        flat = self.flat_part(np.ones(len(probe), bool), probe)
        if not flat.any():
            return False
        return bool(weights @ self._program.region.centred(self._program.features.scores(flat), weights) ** 2 > 1e-20)

    def learn(self, step: Floats, response: Floats) -> None:
        """A BFGS update, which spares a pass over the outcomes for a new covariance."""
        step, response = step * self.scale, response / self.scale
        expected = self._scaled @ step
        if step @ response > 0 and step @ expected > 0:
            self._scaled += np.outer(response, response / (step @ response)) - np.outer(
                expected, expected / (step @ expected)
            )
            self._last = None


class _MatrixFree(Curvature):
    """Preconditioned conjugate gradients, for more columns than a matrix could hold."""

    rounds = corrections = 3

    def __init__(self, program: Program, weights: Floats) -> None:
        self._program, self._weights = program, weights
        region, variance = program.region, program.targets.variance
        self._shares = weights / region.each(np.maximum(region.sums(weights), TINY))
        diagonal = program.features.squares(weights * np.maximum(1 - self._shares, 1e-6)) + variance
        self._diagonal = np.where(diagonal > 0, diagonal, 1.0)
        self.scale = np.sqrt(self._diagonal)

    def times(self, vector: Floats) -> Floats:
        region, features = self._program.region, self._program.features
        change = features.scores(vector)
        change -= region.each(region.sums(change * self._shares))
        change *= self._weights
        return features.moments(change)

    def solve(self, free: Mask, right: Floats, accuracy: float) -> Floats:
        # Dependent intervals leave flat slopes, on which an exact, undamped step would only run into corners.
        has_corners = not self._program.targets.are_points
        return self._iterate(free, right, max(accuracy, _ROUND_ACCURACY) if has_corners else accuracy, accuracy**2)

    def flat_part(self, free: Mask, vector: Floats) -> Floats:
        flat = vector * free
        # What is left comes ever closer to rounding, which conjugate gradients would amplify if asked for too much.
        for accuracy in (1e-8, 1e-4, 1e-2):
            flat = flat - self._iterate(free, self.times(flat), accuracy, 1e-2 * accuracy**2)
        return flat

    def _iterate(self, free: Mask, right: Floats, accuracy: float, interval_damping: float) -> Floats:
        solution, residual = np.zeros(len(right)), right * free
        features, variance = self._program.features, self._program.targets.variance
        is_whole = free.all() and variance.any()
        precondition = (
            features.preconditioner(self._diagonal, variance) if is_whole else lambda left: left / self._diagonal
        )
        direction = precondition(residual)
        first = energy = residual @ direction
        damping = variance + self._diagonal * interval_damping * self._program.targets.kinked
        # Where σ² keeps the curvature off 0, single precision is enough to find a step. The residuals stay exact.
        may_be_rough = accuracy >= _ROUGH_ACCURACY and variance.any()
        times = (may_be_rough and features.rough_covariance(self._weights, self._shares)) or self.times
        for _ in range(min(2000, 10 + 4 * len(right))):
            if not energy > accuracy**2 * first:
                break
            response = (times(direction) + damping * direction) * free
            bend = direction @ response
            if not bend > 1e-15 * (direction**2 @ self._diagonal):
                return solution if solution.any() else direction
            solution += energy / bend * direction
            residual -= energy / bend * response
            scaled = precondition(residual)
            energy, before = residual @ scaled, energy
            direction = scaled + energy / before * direction
        return solution


def _centred_blocks(program: Program, weights: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Blocks of √w (f − the group's mean of f), each with its Σ w f²."""
    features, region = program.features, program.region
    step = max(_CHUNK_CELLS // max(features.count, 1), 4 * features.count)
    is_joint = len(region.shares) == 1
    mean = features.moments(weights) / (weights.sum() or 1) if is_joint else None
    step = step if is_joint else max(1, step // region.width) * region.width
    for start in range(0, features.size, step):
        own = weights[start : start + step]
        rows = features.rows(np.arange(start, start + len(own)))
        if mean is None:
            grouped, shares = rows.reshape(-1, region.width, features.count), own.reshape(-1, region.width)
            shares = shares / np.maximum(shares.sum(axis=1, keepdims=True), TINY)
            centred = (grouped - np.einsum("gw,gwk->gk", shares, grouped)[:, None]).reshape(rows.shape)
        else:
            centred = rows - mean
        root_weights = np.sqrt(own)[:, None]
        yield centred * root_weights, np.square(rows * root_weights).sum(axis=0)
