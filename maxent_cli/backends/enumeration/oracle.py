"""The log-partition as a sum over listed outcomes."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from maxent_cli.backends.enumeration.anchoring import anchored_scores, needs_anchor
from maxent_cli.backends.enumeration.entropy import State
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.records import frozen
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import TINY, Floats
from maxent_cli.solver.newton.curvature import Curvature
from maxent_cli.solver.newton.hessian import GramHessian, Hessian, RootHessian
from maxent_cli.solver.newton.loop import Run
from maxent_cli.solver.newton.oracle import Line, Oracle, Point
from maxent_cli.solver.newton.products import ProductHessian
from maxent_cli.solver.targets import Targets


class OutcomeOracle(Oracle["OutcomePoint"]):
    def __init__(self, program: Program) -> None:
        self._program = program
        self.pass_cost, self.is_smooth = program.features.size * program.features.count, program.region.lower is None
        self.may_separate = len(program.region.shares) > 1

    def at(self, multipliers: Floats) -> "OutcomePoint":
        program, offset = self._program, 0.0
        if not multipliers.any():
            scores = np.zeros(program.features.size)
        elif needs_anchor(program, multipliers):
            scores, offset = anchored_scores(program, multipliers)
        else:
            scores = program.features.scores(multipliers)
        return OutcomePoint(program, multipliers, scores, offset, program.entropy.at(scores))


class OutcomePoint(Point):
    def __init__(self, program: Program, multipliers: Floats, scores: Floats, offset: float, state: State) -> None:
        """λ·f is `scores` + `offset`, and `state` is at `scores`."""
        self.program, self.multipliers, self.state, self.value = program, multipliers, state, state.value + offset
        # Added up step by step rather than recomputed, so that later steps correct the rounding of earlier ones.
        self.scores, self.offset = scores, offset

    @property
    def alpha(self) -> Floats:
        return self.state.alpha - self.offset

    @cached_property
    def means(self) -> Floats:
        return self.program.means(self.state.p)

    def hessian(self, targets: Targets) -> Hessian:
        return hessian_of(self.program.with_targets(targets), self.state.curvature, self)

    def deviations(self, centres: Floats) -> Floats:
        return self.program.features.deviations(self.state.p, centres)

    def highest_score(self) -> float:
        return self.program.region.highest(self.scores) + self.offset

    def along(self, step: Floats) -> "_ScoreLine":
        return _ScoreLine(self, step)


OutcomeRun = Run[OutcomePoint]


class _ScoreLine(Line[OutcomePoint]):
    """Scores are linear in λ, so no trial touches the feature matrix."""

    def __init__(self, start: OutcomePoint, step: Floats) -> None:
        program, weights = start.program, start.state.curvature
        self._start, self._step = start, step
        self._scores, self._offset, self._offset_change = start.scores, start.offset, 0.0
        # Whether σ is so small that the dual would keep falling until one outcome had all the weight.
        self._is_stiff = False
        if needs_anchor(program, step):
            anchor, self._is_stiff = int(weights.argmax()), not program.entropy.can_condense
            self.is_broken = self._is_stiff and program.region.lower is not None
            self._change, self._offset_change = anchored_scores(program, step, anchor)
            self._scores, self._offset = start.scores - start.scores[anchor], start.offset + start.scores[anchor]
        else:
            self._change = program.features.scores(step)
        self._centred = program.region.centred(self._change, weights)
        self._in_log_p = program.entropy.effect(start.state, self._centred)
        self.decrement = float(np.sqrt(weights * self._centred @ self._in_log_p))

    def largest_change(self, least_weight: float) -> float:
        return float(np.abs(self._in_log_p).max(where=self._start.state.curvature > least_weight, initial=0))

    def longest(self) -> float:
        return self._start.program.entropy.longest_step(
            self._start.scores, self._start.state, self._centred, self._is_stiff
        )

    def limit(self) -> float:
        return min(1.0, self.longest()) if self._is_stiff and not self.is_broken else 1.0

    def at(self, length: float) -> OutcomePoint:
        start = self._start
        scores, offset = self._scores + length * self._change, self._offset + length * self._offset_change
        state = start.program.entropy.at(scores, start.state)
        return OutcomePoint(start.program, start.multipliers + length * self._step, scores, offset, state)

    def slope(self, point: OutcomePoint) -> float:
        return float(point.state.p @ self._change) + self._offset_change

    def slope_size(self, point: OutcomePoint) -> float:
        return float(point.state.p @ np.abs(self._change)) + abs(self._offset_change)


def hessian_of(program: Program, weights: Floats, point: OutcomePoint | None = None) -> Hessian:
    """With the features' covariance under these weights, in the form that its size and conditioning call for.

    The `point` that they come from, if any, saves some work.
    """
    features, covariance = program.features, _Covariance(program, weights, point)
    rows = features.size + int(np.count_nonzero(program.targets.sigma))
    root_cost = rows * features.count * min(rows, features.count)
    is_joint = len(program.region.shares) == 1
    most_columns = settings.MOST_DENSE_GRAM_COLUMNS if features.is_dense else settings.MOST_GRAM_COLUMNS
    if root_cost <= settings.CHEAP_ROOT_WORK or (rows < features.count and root_cost <= settings.WIDE_ROOT_WORK):
        return covariance.as_root()
    if not is_joint and (root := covariance.curvature.root()) is not None:
        return RootHessian(
            root, features.squares(weights), program.targets, float(weights.sum()), covariance.deviations
        )
    if features.count > most_columns or not (
        is_joint or root_cost <= settings.CONDITIONAL_GRAM_WORK or features.is_dense
    ):
        return covariance.as_products()
    gram = covariance.as_gram()
    return (
        covariance.as_root()
        if root_cost <= settings.AFFORDABLE_ROOT_WORK and covariance.is_unresolved_in(gram)
        else gram
    )


@frozen
class _Covariance:
    program: Program
    weights: Floats
    point: OutcomePoint | None

    @cached_property
    def _shares(self) -> Floats:
        region = self.program.region
        return self.weights / region.each(np.maximum(region.sums(self.weights), TINY))

    @cached_property
    def curvature(self) -> Curvature:
        return self.program.features.curvature(self.weights, self._shares, ~self.program.targets.hard)

    @property
    def _means(self) -> Floats:
        if self.point and self.weights is self.point.state.p:
            return self.point.means
        return self.program.features.moments(self.weights) / (self.weights.sum() or 1)

    @property
    def deviations(self) -> Callable[[], Floats]:
        """Apart from this object, or a Hessian would keep its point's scores alive."""
        return partial(self.program.features.deviations, self.weights, np.zeros(self.program.features.count))

    def as_root(self) -> RootHessian:
        count = self.program.features.count
        root, squares = np.empty((0, count)), np.zeros(count)
        for block, block_squares in self._centred_blocks():
            root = np.vstack([root, block]) if len(root) else block
            root = np.asarray(np.linalg.qr(root, mode="r")) if len(root) > 4 * count > 0 else root
            squares += block_squares
        return RootHessian(root, squares, self.program.targets, float(self.weights.sum()), self.deviations)

    def as_gram(self) -> GramHessian:
        features, weights = self.program.features, self.weights
        if len(self.program.region.shares) == 1:
            low_rank, mass = self.program.low_rank, weights.sum() or 1
            gram = (low_rank or features).gram(weights)
            means = low_rank.moments(weights) / mass if low_rank else self._means
            covariance, squares = gram - np.outer(means, means * mass), np.diag(gram)
        else:
            covariance, squares = np.zeros((features.count, features.count)), np.zeros(features.count)
            for block, block_squares in self._centred_blocks():
                covariance += block.T @ block
                squares += block_squares
        return GramHessian(
            covariance, np.maximum(squares, 0), self.program.targets, float(weights.sum()), self.deviations
        )

    def as_products(self) -> ProductHessian:
        features, region, weights, shares = self.program.features, self.program.region, self.weights, self._shares

        def times(vector: Floats) -> Floats:
            change = features.scores(vector)
            change -= region.each(region.sums(change * shares))
            change *= weights
            return features.moments(change)

        squares = features.squares(weights * np.maximum(1 - shares, settings.LEAST_VARIANCE_SHARE))
        return ProductHessian(times, squares, self.program.targets, self.curvature)

    def is_unresolved_in(self, gram: GramHessian) -> bool:
        """Whether a direction that looks flat there is only very gently curved. Slack intervals have no say."""
        free = ~self.program.targets.is_interval | (self.point.multipliers != 0 if self.point else True)
        probe = np.random.default_rng(0).standard_normal(len(gram.scale)) / gram.scale
        flat = gram.unresolved_part(free, probe)
        if not flat.any():
            return False
        change = self.program.region.centred(self.program.features.scores(flat), self.weights)
        return bool(self.weights @ change**2 > settings.GENTLE_CURVATURE)

    def _centred_blocks(self) -> Iterator[tuple[Floats, Floats]]:
        """Blocks of √w (f − the group's mean of f), each with its Σ w f²."""
        features, region, weights = self.program.features, self.program.region, self.weights
        step = max(settings.HESSIAN_CHUNK_CELLS // max(features.count, 1), 4 * features.count)
        is_joint = len(region.shares) == 1
        mean = self._means if is_joint else None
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
