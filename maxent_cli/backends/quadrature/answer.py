"""The answer on a support that quadrature stands in for."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Span, batch_sizes
from maxent_cli.backends.enumeration.answer import point_reader
from maxent_cli.backends.enumeration.weighted_answer import WeightedAnswer
from maxent_cli.backends.figures import Details, Distribution, EntropyKind, Family, Weights
from maxent_cli.backends.formula import columns_at
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.density import Density, total_mass
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.families import recognise
from maxent_cli.backends.quadrature.integration.estimates import Divergent, Unresolved
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.listing import Extent, extent_of, listing
from maxent_cli.backends.quadrature.search.ranges import query_range
from maxent_cli.diagnostics import Diagnostic, ProblemError
from maxent_cli.language.labels import MISSING
from maxent_cli.language.writing import write_value
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.evaluation.judging import finite_numbers
from maxent_cli.model.evaluation.levels import distinct
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.support.building import grid_points_of
from maxent_cli.model.support.kinds import Endless
from maxent_cli.problem.nodes import Text
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats

REPORTED_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)


@entity
class EndlessAnswer(WeightedAnswer):
    density: Density

    @property
    def measure(self) -> Measure:
        return self.density

    @property
    def _continuum(self) -> Continuum:
        return self.density.continuum

    @property
    def _continuous(self) -> tuple[str, ...]:
        return tuple(name for name, interval in self._continuum.intervals.items() if not interval.step)

    @cached_property
    def _extent(self) -> Extent:
        return extent_of(self._continuum, self.density.nodes.coordinates, self.density.p)

    @property
    def _entropy_kind(self) -> EntropyKind:
        return "differential" if self._continuous else "shannon"

    def _means(self) -> Floats:
        """A slack column is centred on a bound that may be far from all the mass, so it is summed afresh."""
        means, is_slack = super()._means(), self.layout.program.targets.is_interval & (self.fit.multipliers == 0)
        if is_slack.any():
            columns = columns_at(self.model, np.zeros(len(means)), self.layout.space.scope, is_slack)
            means = np.where(is_slack, np.where(self.fit.p > 0, columns, 0) @ self.fit.p, means)
        return means

    def _weights(self) -> Weights | None:
        p = self.fit.p
        return (
            None
            if self._continuous
            else Weights(float(1 / (p * np.exp(-self.layout.space.log_volume) @ p)), None, None)
        )

    def range_of(self, form: LinearForm) -> Span | None:
        return query_range(self.model, self.density.nodes.take(self.density.p > settings.TAIL_LEFT_OUT), form)

    def _notes(self) -> Iterator[Diagnostic]:
        if not self._continuous and self._extent.is_cut_short:
            message = (
                f"the distribution is listed for only {settings.MOST_ROWS:,} outcomes; every figure covers them all"
            )
            yield Diagnostic("note", "cut-short", message, self.model.support.position)

    def blocks(self) -> Iterator[Distribution]:
        support, total = self.model.support, self.model.total
        assert isinstance(support, Endless)
        points, values = listing(support, self._continuum, self._extent, self.density.log_density)
        log_sum = self.log_prior_sum()
        has_prior = support.prior is not None and log_sum is not None
        prior = (
            np.exp(self._continuum.log_prior(PointScope(self.model.names, points)) - (log_sum or 0))
            if has_prior
            else None
        )
        yield Distribution(
            points.size,
            support.variables,
            point_reader(points),
            p=None if self._continuous else values,
            density=values if self._continuous else None,
            weight=values * total if total else None,
            prior=prior,
            shares=self._shares() if self._continuous else {},
            continuous=self._continuous,
        )

    def _shares(self) -> dict[str, dict[str, float]]:
        shares, points = {}, self.layout.space.points
        for name in self._continuum.grid.names:
            levels, codes = distinct(points.column(name))
            masses = np.bincount(codes, self.fit.p, len(levels)).tolist()
            shares[name] = {write_value(levels[code]): masses[code] for code in np.unique(codes).tolist()}
        return shares

    def _drawn(self, count: int, random: np.random.Generator) -> Nodes:
        try:
            return self.density.draw(count, random)
        except (Divergent, Unresolved):
            message = "the density is too narrow in places to draw from"
            error = Diagnostic("error", "cannot-sample", message, self.model.support.position)
            raise ProblemError(error, status="not_converged") from None

    def samples(self, count: int, random: np.random.Generator) -> Iterator[Distribution]:
        for size in batch_sizes(count):
            points = self._continuum.scope(self._drawn(size, random)).points
            yield Distribution(size, self.model.support.variables, point_reader(points), continuous=self._continuous)

    def log_p_of_data(self) -> Floats:
        data, continuum, support = self.model.data, self._continuum, self.model.support
        assert data is not None and isinstance(support, Endless)
        rows = grid_points_of(data, support)
        inside, coordinates = rows != MISSING, []
        for name, axis in zip(continuum.intervals, continuum.axes, strict=True):
            values = finite_numbers(Text(name, support.position).as_name, data.scope)
            coordinates.append(own := continuum.coordinate_of(name, data.scope.points.flat(values)))
            inside &= (
                (own >= axis.low)
                & (own <= axis.high)
                & ((np.abs(own - np.rint(own)) < settings.NEARLY_WHOLE) | (not axis.is_whole))
            )
        scope = continuum.scope(Nodes.at(np.array(coordinates), np.where(inside, rows, 0)))
        return np.where(inside, self.density.log_density(scope), -np.inf)

    def _family(self) -> Family | None:
        support, density = self.model.support, self.density
        claims = self.model.constraints.claims()
        # A condition can bend a tail where no node has any probability left to show it.
        is_bent = any(claim.condition and self.fit.multipliers[list(columns)].any() for claim, _, columns in claims)
        if len(support.variables) > 1 or self._continuum.is_restricted or is_bent:
            return None
        [interval] = self._continuum.intervals.values()
        return recognise(interval, density.nodes, density.p) if self.fit.movable.all() else None

    def _log_sum_of(self, continuum: Continuum) -> float | None:
        if continuum.prior or continuum.where:
            return total_mass(replace(self.density, continuum=continuum, log_density=continuum.log_prior, trees=()))
        volume = continuum.grid.size * math.prod(axis.high - axis.low for axis in continuum.axes)
        return math.log(volume) if volume < math.inf else None

    @cached_property
    def _log_prior_sum(self) -> float | None:
        return self._log_sum_of(self._continuum)

    def log_prior_sum(self) -> float | None:
        return self._log_prior_sum

    def log_size(self) -> float | None:
        return self._log_sum_of(replace(self._continuum, prior=None)) if self._continuum.prior else self._log_prior_sum

    @property
    def prior(self) -> Measure | None:
        if (log_sum := self._log_prior_sum) is None:
            return None
        return replace(self.density, log_density=lambda scope: self._continuum.log_prior(scope) - log_sum, trees=())

    def details(self) -> Details:
        return replace(super().details(), quantiles=self._quantiles())

    def _quantiles(self) -> Mapping[str, Mapping[float, float]]:
        return {
            name: dict(
                zip(REPORTED_LEVELS, self.density.marginal_quantiles(name, REPORTED_LEVELS).tolist(), strict=True)
            )
            for name in self._continuous
        }
