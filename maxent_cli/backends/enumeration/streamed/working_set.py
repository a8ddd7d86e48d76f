"""A sample of the rows, to which passes add the most extreme ones: column generation (Gilmore and Gomory 1961).

Without caps, whatever the working set can meet the table can. What it says cannot be met is proved by a direction in
λ, and that proof holds for the table unless some row outside the set scores higher along it than any inside.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.answer import Span
from maxent_cli.backends.enumeration.feasibility.certificates import on_faces
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure, LinearProgram
from maxent_cli.backends.enumeration.layout import Layout, lay_out
from maxent_cli.backends.enumeration.ranges import Extremes
from maxent_cli.backends.enumeration.streamed import settings
from maxent_cli.backends.enumeration.streamed.formula import Form
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import Node, constant, guarded, minus, times
from maxent_cli.model.evaluation.judging import finite_numbers
from maxent_cli.model.model import Model
from maxent_cli.model.stream.blocks import RowBlock, Weighed, Weighting, closed, scope_of
from maxent_cli.model.stream.passes import Reduction
from maxent_cli.model.stream.resources import bytes_a_row, not_streamed, room
from maxent_cli.model.stream.stream import StandIn
from maxent_cli.model.stream.support import FEWEST_SAMPLE_ROWS, SAMPLE_SHARE, StreamedRows
from maxent_cli.model.support.space import Space, log_prior_at
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask


class Probe(NamedTuple):
    """Asks for the rows with the highest direction · f + objective, among those that the faces leave free."""

    direction: Floats
    objective: Node | None = None
    faces: tuple[Floats, ...] = ()


class _Best(NamedTuple):
    found: RowBlock
    scores: Floats

    def fewer(self) -> "_Best":
        best = np.argsort(-self.scores, kind="stable")[: settings.ROWS_A_PROBE]
        return _Best(self.found.take(best), self.scores[best])


@entity
class _Above(Reduction[_Best]):
    form: Form
    probe: Probe
    least: float
    kept: Sequence[str]

    @property
    def trees(self) -> Sequence[Node | None]:
        return *self.form.trees, self.probe.objective

    @property
    def columns(self) -> Sequence[str]:
        return self.kept

    @property
    def width(self) -> int:
        return len(self.form.keys)

    weigher = Weighting()

    def of(self, block: RowBlock, every: Weighed) -> _Best | None:
        form, (direction, objective, _) = self.form, self.probe
        if (counted := form.prior.on(block)) is None:
            return None
        # The probes of one pass have the same centres.
        features = block.once(_Above, lambda: form.columns.features(counted.scope))
        free = form.room(counted, features).base > -np.inf
        scores = features.scores(direction) + (finite_numbers(objective, counted.scope, free) if objective else 0)
        if not len(above := np.flatnonzero(free & (scores > self.least))):
            return None
        above = above[np.argsort(-scores[above], kind="stable")[: settings.ROWS_A_PROBE]]
        return _Best(block.take(counted.rows[above], self.kept), scores[above])

    def combine(self, first: _Best, second: _Best) -> _Best:
        return _Best(RowBlock.joined(first.found, second.found), np.append(first.scores, second.scores)).fewer()


class WorkingSet:
    def __init__(self, model: Model, form: Form) -> None:
        support = model.support
        assert isinstance(support, StreamedRows) and isinstance(support.table, StandIn)
        self.model, self.form, self.stream, self._support = model, form, support.stream, support
        a_row = bytes_a_row(len(form.keys))
        most = max(FEWEST_SAMPLE_ROWS, int(2 * SAMPLE_SHARE * room() / a_row))
        size = support.space.size
        chosen = np.sort(np.random.default_rng(0).choice(size, most, replace=False)) if size > most else np.arange(size)
        logs = support.space.log_prior[chosen]
        # With the table's own sum, which caps on absolute ratios are measured against.
        self.log_total = support.census.log_total
        self._log_prior = logs + self.log_total - np.logaddexp.reduce(logs)
        self._rows = support.table.block.take(chosen) if size > most else support.table.block
        try:
            self.layout = self._laid_out()
        except ProblemError as error:
            if error.status == "infeasible" and not self._caps_miss_the_total():
                raise not_streamed(support.table.source, "a `weight_ratio` this tight", support.position) from None
            raise

    def _caps_miss_the_total(self) -> bool:
        """On the whole table. Caps that differ from row to row may miss it on the sample alone."""
        limits, prior = self.form.limits, self._support.measure
        assert limits is not None
        growth = math.exp(self.log_total - self.form.log_unit)
        with suppress(ProblemError):  # some cap is infinite
            is_over = limits.least is not None and growth * prior.mean(limits.least) > 1
            return is_over or (limits.greatest is not None and growth * prior.mean(limits.greatest) < 1)
        return False

    def _laid_out(self) -> Layout:
        scope = scope_of(StandIn(self.stream, self._rows), self.model.names)
        return lay_out(self.model, Space(scope, self._log_prior, np.ones(1)))

    def grows(self, probes: Sequence[Probe]) -> bool:
        """One pass. It adds the rows that pass all of its own along any of these, and says whether there were any."""
        answers = self.stream.now(*map(self._question, probes[: settings.MOST_PROBES])) if probes else []
        if not (parts := [best.found for best in answers if best]):
            return False
        found = RowBlock.joined(*parts)
        numbers, firsts = np.unique(found.rows, return_index=True)
        if not len(new := firsts[~np.isin(numbers, self._rows.rows)]):
            return False
        scope = scope_of(StandIn(self.stream, found := found.take(new)), self.model.names)
        self._log_prior = np.append(self._log_prior, log_prior_at(self._support.prior, scope))
        self._rows = RowBlock.joined(self._rows, found)
        self.layout = self._laid_out()
        return True

    def _question(self, probe: Probe) -> _Above:
        layout, objective = self.layout, probe.objective and closed(probe.objective, self.model.names)
        program = on_faces(layout.program, *probe.faces)
        own = Extremes(layout).values(objective) if objective else np.zeros(layout.space.size)
        scores = np.where(program.region.movable, program.features.scores(probe.direction) + own, -np.inf)
        best = int(scores.argmax())
        noise = settings.SCORE_ROUNDING * (program.features.magnitudes(probe.direction)[best] + abs(own[best]))
        kept = self._rows.cells.column_names
        return _Above(
            self.form.on(layout, probe.faces), probe._replace(objective=objective), scores[best] + noise, kept
        )

    def ends_of(self, columns: Mask) -> list[Probe]:
        units = np.eye(len(columns))[columns]
        return [Probe(sign * unit) for unit in units for sign in (1, -1)]

    def narrowed(self, among: Mask) -> Layout:
        program = self.layout.program
        return replace(self.layout, program=program.with_targets(program.targets.only(among)))

    def range_of(self, subject: Node, condition: Node | None, among: Mask, faces: Sequence[Floats] = ()) -> Span | None:
        """Of a mean, over all the table's distributions that meet these columns. It raises if it cannot tell."""
        for _ in range(settings.MOST_ROUNDS):
            extremes = Extremes.on_faces(self.narrowed(among), tuple(faces))
            if (span := extremes.of_moment(subject, condition, among)) is None:
                return None
            probes, program = [], extremes.layout.program
            for sign, end in zip((-1, 1), span, strict=True):
                gain = times(constant(sign, subject.span), minus(subject, end))
                gain = guarded(gain, condition) if condition else gain
                prices = np.zeros(len(among))
                if (among & program.targets.hard).any():
                    prices = LinearProgram(program).maximise(extremes.values(gain), among).direction
                probes.append(Probe(prices, gain, tuple(faces)))
            if not self.grows(probes):
                return span
        raise LinearFailure
