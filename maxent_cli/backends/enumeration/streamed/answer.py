"""The answer on a streamed table: a formula for each row's p, and sums that passes have found."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Answer, Span
from maxent_cli.backends.enumeration.answer import FiniteAnswer, emptied_cell_notes
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure
from maxent_cli.backends.enumeration.streamed.formula import Fitted
from maxent_cli.backends.enumeration.streamed.verifier import Totals
from maxent_cli.backends.enumeration.streamed.working_set import WorkingSet
from maxent_cli.backends.figures import Details, Distribution, Entropy, Figures, Information, Weights
from maxent_cli.diagnostics import Diagnostic, counted
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.stream.blocks import RowBlock, closed
from maxent_cli.model.stream.measure import StreamedMeasure
from maxent_cli.model.stream.resources import not_streamed
from maxent_cli.model.stream.support import StreamedRows
from maxent_cli.model.stream.tally import POSSIBLE, CellSums, Drawn
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.executors import ahead


@entity
class StreamedAnswer(Answer):
    fitted: Fitted
    totals: Totals
    # By column, about its centre: Σ p f², and the mean under the prior.
    squares: Floats
    prior_means: Floats
    # If the rows collapsed, the cells and the answer on them. If not, the rows that the fit began on.
    cells: CellSums | None = None
    on_cells: FiniteAnswer | None = None
    working: WorkingSet | None = None

    @property
    def support(self) -> StreamedRows:
        assert isinstance(self.model.support, StreamedRows)
        return self.model.support

    @property
    def _census(self) -> Drawn:
        return self.support.census

    @property
    def measure(self) -> Measure:
        return StreamedMeasure(self.support.stream, self.fitted, self.support.space.scope, self._on_cells)

    def _on_cells(self, trees: Sequence[Node]) -> Weighted | None:
        if self.cells and self.on_cells and self.support.stream.are_constant(trees, self.cells):
            return Weighted(self.on_cells.layout.space.scope, self.on_cells.fit.p)
        return None

    @property
    def prior(self) -> Measure:
        return self.support.measure

    @cached_property
    def figures(self) -> Figures:
        totals, census, centres = self.totals, self._census, self.fitted.form.columns.centres
        means = totals.moments / totals.mass + centres
        is_boundary = bool(self.fit.directions) or not math.isfinite(self.fitted.alpha)
        held = f"{counted(int(totals.held), 'row')} at {'a limit' if totals.held_mass else 'probability 0'}"
        return Figures(
            self._as_typed(means, self.measure),
            means,
            centres,
            Entropy(0.0 - float(totals.p_log_p), "shannon", Information(math.log(census.rows))),
            Information(max(float(totals.p_log_p - totals.p_log_prior) + census.log_total, 0.0)),
            log_z=None if is_boundary else float(self.fit.multipliers @ centres - self.fitted.alpha) + 0.0,
            held=held if is_boundary else None,
            weights=self._weights(),
            notes=tuple(self._notes()),
        )

    def details(self) -> Details:
        before = self._as_typed(self.prior_means + self.fitted.form.columns.centres, self.prior)
        return Details(self._spreads_as_typed(self.squares - self.totals.moments**2), before)

    def _weights(self) -> Weights:
        totals, log_unit = self.totals, self.fitted.form.log_unit
        least, greatest = np.exp(np.array([totals.least_log_ratio, totals.greatest_log_ratio]) + log_unit).tolist()
        ess = float(totals.mass**2 / totals.squares_of_p)
        return Weights(ess, least, greatest, self._census.rows, int(totals.at_min), int(totals.at_max))

    def range_of(self, form: LinearForm) -> Span | None:
        weight, moment = (1.0, None) if form.is_plain else form.terms[0]
        subject, condition = (moment.args[0], moment.condition) if moment else (form.feature(), None)
        if self.on_cells and self._on_cells([closed(tree, self.model.names) for tree in (subject, condition) if tree]):
            return self.on_cells.range_of(form)
        if self.model.ratio_limits or not self.working:
            return None
        with suppress(LinearFailure):
            if found := self.working.range_of(
                subject, condition, np.ones(len(self.squares), bool), self.fit.directions
            ):
                low, high = sorted(weight * end + form.offset for end in found)
                return low, high
        return None

    def _notes(self) -> Iterator[Diagnostic]:
        support = self.support

        def sizes(trees: Sequence[Node]) -> tuple[PointScope, Floats]:
            cells = support.cells(trees)
            return support.space_of(cells).scope, cells.sums[POSSIBLE]

        return emptied_cell_notes(self.model, sizes)

    def blocks(self) -> Iterator[Distribution]:
        stream = self.support.stream
        blocks = stream.passes.blocks(stream.columns_of(*self.fitted.trees), len(self.fitted.form.keys))
        return ahead(map(self._listing, blocks))

    @np.errstate(all="ignore")
    def _listing(self, block: RowBlock) -> Distribution:
        table, total = block.table, self.model.total
        p, prior, ratio = np.full((3, block.size), np.nan)
        if found := self.fitted.weights(block):
            rows, logs = found.counted.rows, found.counted.logs
            p[rows], prior[rows] = found.p, np.exp(logs - self._census.log_total)
            ratio[rows] = np.where(logs > -np.inf, found.p / np.exp(logs - self.fitted.form.log_unit), np.nan)
        weight = p * total if total else None
        return Distribution(
            block.size, table.names, table.shown, p, weight=weight, prior=prior, ratio=ratio, table=table
        )

    def samples(self, count: int, random: np.random.Generator) -> Iterator[Distribution]:
        raise not_streamed(self.support.table.source, "drawing a sample", self.support.position)

    def log_p_of_data(self) -> Floats:
        raise NotImplementedError("a table's rows have no likelihood")
