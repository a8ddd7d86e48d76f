"""The answer on a junction tree."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import SAMPLE_BATCH, Answer, Span, batch_sizes
from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.calibrated import Calibrated
from maxent_cli.backends.elimination.measure import TreeMeasure
from maxent_cli.backends.elimination.oracle import TreePoint
from maxent_cli.backends.elimination.program import Program
from maxent_cli.backends.factors.outcomes import drawn, log_p_of_data
from maxent_cli.backends.figures import Details, Distribution, Entropy, Figures, Information, Weights
from maxent_cli.backends.sensitivity import Sensitivity
from maxent_cli.diagnostics import Diagnostic, counted, listed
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

    @property
    def prior(self) -> Measure:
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

    @cached_property
    def figures(self) -> Figures:
        beliefs, centres, is_boundary = self._beliefs, self.whole.graph.centres, bool(self.fit.directions)
        means, entropy = self.point.means + centres, beliefs.entropy()
        mean_log_prior = float((beliefs.marginals * self.whole.log_prior).sum())
        return Figures(
            self._as_typed(means, self.measure),
            means,
            centres,
            Entropy(entropy, "shannon", Information(self._log_size)),
            Information(max(self._log_prior_sum - mean_log_prior - entropy, 0.0)),
            log_z=None if is_boundary else beliefs.log_z + float(self.fit.multipliers @ centres) + 0.0,
            held=f"{self._held()} at probability 0" if is_boundary else None,
            weights=self._weights(),
            notes=tuple(self._emptied_cell_notes()) if is_boundary else (),
        )

    def details(self) -> Details:
        columns, beliefs = self.whole.columns, self._beliefs
        variances = columns.squares(beliefs.marginals) - self.point.means**2
        several = np.flatnonzero(columns.table_counts > 1)
        for block in np.array_split(several, 1 + len(several) * beliefs.stages.state_count // settings.BLOCK_CELLS):
            if len(block):
                roots = beliefs.roots(columns.matrix[:, block].toarray(order="C"))
                variances[block] = sum(np.square(rows).sum(axis=0) for rows in roots)
        return Details(self._spreads_as_typed(variances))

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

    def _weights(self) -> Weights | None:
        """None where the effective number of outcomes is too large for a float."""
        beliefs, stages, model = self._beliefs, self.whole.stages, self.model
        if not np.isfinite(ess := np.exp(2 * beliefs.log_z - Beliefs(stages, 2 * beliefs.scores, beliefs.live).log_z)):
            return None
        has_own_scale = model.total and model.total_position and model.support.prior
        shift = (math.log(model.total or 1) if has_own_scale else self._log_prior_sum) - beliefs.log_z
        tilt = beliefs.scores - self.whole.log_prior
        ends = (np.exp(sign * stages.highest(sign * tilt, beliefs.live)[0] + shift) for sign in (-1, 1))
        least, greatest = (float(end) if np.isfinite(end) else None for end in ends)
        return Weights(float(ess), 0.0 if self.fit.directions else least, greatest, _count(self._log_size) or 0)

    def _held(self) -> str:
        stages, nothing = self.whole.stages, np.zeros(self.whole.stages.cell_count)
        before, after = (_count(Beliefs(stages, nothing, live).log_z) for live in (self.whole.live, self._beliefs.live))
        return counted(before - after, "outcome") if before and after else "part of the support"

    def _emptied_cell_notes(self) -> Iterator[Diagnostic]:
        model, whole = self.model, self.whole
        uniform = Beliefs(whole.stages, np.zeros(whole.stages.cell_count), whole.live)
        shares, count = whole.columns.means(uniform.marginals), _count(uniform.log_z)
        infinite = self.fit.infinite
        for margin, columns in model.constraints.margins():
            # The note on the boundary already says that the data lacks some cells, perhaps in each of 30 margins.
            if not margin.is_observed and len(emptied := np.flatnonzero((margin.amounts == 0) & infinite[columns])):
                share = float(shares[columns[emptied]].sum())
                removed = counted(round(share * count), "outcome") if count else f"{100 * share:.3g}% of the outcomes"
                cells = listed((f"`{margin.cells.name(cell)}`" for cell in emptied.tolist()), 4)
                yield Diagnostic("note", "zero-target", f"a target of 0 removes {removed}: {cells}", margin.position)

    def range_of(self, form: LinearForm) -> Span | None:
        from maxent_cli.backends.elimination.ranges import range_of_form

        return range_of_form(form, self.whole)

    def samples(self, count: int, random: np.random.Generator) -> Iterator[Distribution]:
        for size in batch_sizes(count, min(self._at_once, SAMPLE_BATCH)):
            yield drawn(self.whole.graph.tabulator.columns, self._beliefs.draw(size, random))

    def log_p_of_data(self) -> Floats:
        return log_p_of_data(self.model, self._beliefs.log_p)


def _count(log_count: float) -> int | None:
    return round(math.exp(log_count)) if log_count <= _LOG_OF_EXACT_COUNT else None
