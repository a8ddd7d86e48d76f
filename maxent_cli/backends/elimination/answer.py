"""The answer on a junction tree."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Answer, Span
from maxent_cli.backends.backend import Request
from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.calibrated import Calibrated
from maxent_cli.backends.elimination.measure import TreeMeasure
from maxent_cli.backends.elimination.oracle import TreePoint
from maxent_cli.backends.elimination.program import Program
from maxent_cli.backends.factors.outcomes import drawn, values_of_data
from maxent_cli.backends.figures import Distribution, Entropy, Information, Weights
from maxent_cli.backends.sensitivity import Sensitivity
from maxent_cli.diagnostics import Findings, counted, listed
from maxent_cli.language.labels import MISSING
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.support.large_grid import MAX_OUTCOMES
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats

# Up to this logarithm, a count that was summed in float64 still rounds to the right whole number.
_LOG_OF_EXACT_COUNT = 28.0


@entity
class TreeAnswer(Answer):
    # Before any boundary was found.
    whole: Program
    point: TreePoint
    request: Request

    @property
    def _beliefs(self) -> Beliefs:
        return self.point.beliefs

    @cached_property
    def _calibrated(self) -> Calibrated:
        program = self.point.oracle.program
        cuts = [(program.columns.scores(face.direction), face.margin) for face in program.faces]
        return Calibrated(self._beliefs, program.possible, cuts)

    @cached_property
    def measure(self) -> Measure:
        return TreeMeasure(self.whole.graph.tabulator, self._calibrated, self._if_listable(lambda: self._on_outcomes))

    def sensitivity(self, tilts: Callable[[], Sequence[Node]]) -> Sensitivity | None:
        from maxent_cli.backends.elimination.sensitivity import TreeSensitivity

        # With few columns refits are cheap, and they serve queries of any kind.
        if len(self.fit.multipliers) <= settings.FEW_COLUMNS:
            return None
        return TreeSensitivity(self.point.oracle.program, self._calibrated, self.measure, self.fit, tilts())

    def prior_measure(self) -> Measure:
        def on_outcomes() -> Weighted:
            space = self.model.support.listed().space
            return Weighted(space.scope, space.normalised_prior.p)

        calibrated = Calibrated(self._prior, self.whole.possible)
        return TreeMeasure(self.whole.graph.tabulator, calibrated, self._if_listable(on_outcomes))

    def _if_listable(self, measure: Callable[[], Weighted]) -> Callable[[], Weighted] | None:
        return measure if sum(map(math.log2, self.whole.graph.scopes.sizes)) <= math.log2(MAX_OUTCOMES) else None

    @cached_property
    def _on_outcomes(self) -> Weighted:
        """For a question that ties too many variables together for the tree."""
        space, sizes = self.model.support.listed().space, self.whole.graph.scopes.sizes
        numbers = np.arange(space.size) if space.rows is None else space.rows
        strides = np.array([math.prod(sizes[at + 1 :]) for at in range(len(sizes))])[:, None]
        blocks = np.array_split(numbers, math.ceil(len(numbers) / self._at_once))
        log_p = [self._beliefs.log_p(block // strides % np.array(sizes)[:, None]) for block in blocks]
        return Weighted(space.scope, np.exp(np.concatenate(log_p)))

    @property
    def _at_once(self) -> int:
        """How many outcomes to hold at a time."""
        return max(1, settings.BLOCK_CELLS // len(self.whole.graph.scopes.sizes))

    @property
    def centres(self) -> Floats:
        return self.whole.graph.centres

    def means(self) -> Floats:
        return self.point.means + self.centres

    def spreads(self) -> Floats:
        columns, beliefs = self.whole.columns, self._beliefs
        variances = columns.squares(beliefs.marginals) - self.point.means**2
        several = np.flatnonzero(columns.table_counts > 1)
        for block in np.array_split(several, 1 + len(several) * beliefs.stages.state_count // settings.BLOCK_CELLS):
            if len(block):
                roots = beliefs.roots(columns.matrix[:, block].toarray(order="C"))
                variances[block] = sum(np.square(rows).sum(axis=0) for rows in roots)
        return np.sqrt(np.maximum(variances, 0))

    def score_size(self, direction: Floats) -> float:
        return float(self.whole.columns.magnitudes(self._beliefs.marginals) @ np.abs(direction))

    def log_z(self) -> float | None:
        return None if self.is_boundary else self._beliefs.log_z + float(self.fit.multipliers @ self.centres) + 0.0

    @cached_property
    def _prior(self) -> Beliefs:
        return Beliefs(self.whole.stages, self.whole.log_prior, self.whole.live)

    @cached_property
    def _log_size(self) -> float:
        graph, stages = self.whole.graph, self.whole.stages
        if graph.allowed.all():
            return math.fsum(map(math.log, graph.scopes.sizes))
        return Beliefs(stages, np.zeros(stages.cell_count), stages.live(~graph.allowed)[0]).log_z

    @cached_property
    def _log_prior_sum(self) -> float:
        return self._prior.log_z if self.model.support.prior else self._log_size

    @cached_property
    def _entropy(self) -> float:
        return self._beliefs.entropy()

    def entropy(self) -> Entropy:
        return Entropy(self._entropy, "shannon", Information(self._log_size))

    def divergence(self) -> Information:
        mean_log_prior = float((self._beliefs.marginals * self.whole.log_prior).sum())
        return Information(max(self._log_prior_sum - mean_log_prior - self._entropy, 0.0))

    def weights(self) -> Weights | None:
        """None where the effective number of outcomes is too large for a float."""
        beliefs, stages, model = self._beliefs, self.whole.stages, self.model
        if not np.isfinite(ess := np.exp(2 * beliefs.log_z - Beliefs(stages, 2 * beliefs.scores, beliefs.live).log_z)):
            return None
        has_own_scale = model.total and model.total_position and model.support.prior
        shift = (math.log(model.total or 1) if has_own_scale else self._log_prior_sum) - beliefs.log_z
        tilt = beliefs.scores - self.whole.log_prior
        ends = (np.exp(sign * stages.highest(sign * tilt, beliefs.live)[0] + shift) for sign in (-1, 1))
        least, greatest = (float(end) if np.isfinite(end) else None for end in ends)
        return Weights(float(ess), 0.0 if self.is_boundary else least, greatest, _count(self._log_size) or 0)

    def held_at_limits(self) -> str:
        stages, nothing = self.whole.stages, np.zeros(self.whole.stages.cell_count)
        before, after = (_count(Beliefs(stages, nothing, live).log_z) for live in (self.whole.live, self._beliefs.live))
        return (
            f"{counted(before - after, 'outcome')} at probability 0" if before and after else super().held_at_limits()
        )

    def add_own_notes(self, findings: Findings) -> None:
        model, whole = self.model, self.whole
        if not self.is_boundary:
            return
        uniform = Beliefs(whole.stages, np.zeros(whole.stages.cell_count), whole.live)
        shares, count = whole.columns.means(uniform.marginals), _count(uniform.log_z)
        infinite = self.fit.infinite
        for margin, columns in model.constraints.margins():
            # The note on the boundary already says that the data lacks some cells, perhaps in each of 30 margins.
            if not margin.is_observed and len(emptied := np.flatnonzero((margin.amounts == 0) & infinite[columns])):
                share = float(shares[columns[emptied]].sum())
                removed = counted(round(share * count), "outcome") if count else f"{100 * share:.3g}% of the outcomes"
                cells = listed((f"`{margin.cells.name(cell)}`" for cell in emptied.tolist()), 4)
                findings.note("zero-target", f"a target of 0 removes {removed}: {cells}", margin.position)

    def range_of(self, form: LinearForm) -> Span | None:
        from maxent_cli.backends.elimination.ranges import range_of_form

        return range_of_form(form, self.whole)

    def draw(self, count: int, random: np.random.Generator) -> Distribution:
        return drawn(self.whole.graph.tabulator.columns, self._beliefs.draw(count, random))

    @property
    def sample_batch(self) -> int:
        return min(self._at_once, super().sample_batch)

    def log_p_of_data(self) -> Floats:
        values = values_of_data(self.model)
        blocks = np.array_split(np.maximum(values, 0), math.ceil(values.shape[1] / self._at_once), axis=1)
        return np.where((values == MISSING).any(axis=0), -np.inf, np.concatenate([*map(self._beliefs.log_p, blocks)]))


def _count(log_count: float) -> int | None:
    return round(math.exp(log_count)) if log_count <= _LOG_OF_EXACT_COUNT else None
