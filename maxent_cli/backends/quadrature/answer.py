"""The answer on a continuum: a density, with the rule that confirmed it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Bounds, batch_sizes
from maxent_cli.backends.driver.problem import Undecidable
from maxent_cli.backends.driver.ranges import form_span, moment_of
from maxent_cli.backends.enumeration.answer import point_reader
from maxent_cli.backends.enumeration.weighted_answer import Fit, WeightedAnswer
from maxent_cli.backends.figures import Details, Distribution, EntropyKind, Family, Weights
from maxent_cli.backends.formula import columns_at
from maxent_cli.backends.quadrature.density import NEGLIGIBLE_MASS, Density
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.families import recognise
from maxent_cli.backends.quadrature.integration.adaptive import Unresolved
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.listing import MOST_ROWS, Extent, extent_of, listing
from maxent_cli.backends.quadrature.search.fitted import RuleFit
from maxent_cli.backends.quadrature.search.mesh import model_trees
from maxent_cli.backends.quadrature.search.ranges import RangeSearch
from maxent_cli.diagnostics import Diagnostic, ProblemError
from maxent_cli.language.labels import MISSING
from maxent_cli.language.writing import write_value
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.evaluation.judging import finite_numbers
from maxent_cli.model.evaluation.levels import distinct
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.model.support.building import grid_points_of
from maxent_cli.model.support.kinds import Endless
from maxent_cli.problem.nodes import Text
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats

# The quantiles that a report gives of each continuous variable.
_REPORTED_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
# A value in the data is on an endless range's grid if it is within this share of a step.
_NEARLY_WHOLE = 1e-9


@entity
class EndlessAnswer(WeightedAnswer):
    """The constraints' figures are sums over the rule. Queries, draws and listings come from the density itself."""

    density: Density

    @staticmethod
    def of(fit: RuleFit, iterations: int) -> "EndlessAnswer":
        model = fit.mesh.model
        trees = [*model_trees(model), *fit.log_density.edges]
        density = Density(fit.mesh.continuum, fit.log_density, trees, fit.nodes, fit.p, fit.noise)
        return EndlessAnswer(model, replace(Fit.of(fit.found), iterations=iterations), fit.problem, density)

    @property
    def measure(self) -> Measure:
        return self.density

    @property
    def _continuum(self) -> Continuum:
        return self.density.continuum

    @cached_property
    def _extent(self) -> Extent:
        return extent_of(self._continuum, self.density.nodes.coordinates, self.density.p)

    @property
    def _entropy_kind(self) -> EntropyKind:
        return "differential" if self._continuum.continuous else "shannon"

    def _means(self) -> Floats:
        """A slack column is centred on a bound that may be far from all the mass, so it is summed afresh."""
        means, is_slack = super()._means(), self.problem.targets.is_interval & (self.fit.multipliers == 0)
        if is_slack.any():
            columns = columns_at(self.model, self.problem.space.scope, wanted=is_slack)
            means = np.where(is_slack, np.where(self.fit.p > 0, columns, 0) @ self.fit.p, means)
        return means

    def _weights(self) -> Weights | None:
        if self._continuum.continuous:
            return None
        return Weights(float(1 / (self.fit.p * np.exp(-self.problem.space.log_volume) @ self.fit.p)), None, None)

    def _family(self) -> Family | None:
        claims = self.model.constraints.claims()
        # A condition can bend a tail where no node has any probability left to show it.
        is_bent = any(claim.condition and self.fit.multipliers[columns].any() for claim, _, columns in claims)
        if self.model.support.variables[1:] or self._continuum.is_restricted or is_bent or not self.fit.movable.all():
            return None
        [interval] = self._continuum.intervals.values()
        return recognise(interval, self.density.nodes, self.density.p)

    def _notes(self) -> Iterator[Diagnostic]:
        if not self._continuum.continuous and self._extent.is_cut_short:
            message = f"the distribution is listed for only {MOST_ROWS:,} outcomes; every figure covers them all"
            yield Diagnostic("note", "cut-short", message, self.model.support.position)

    def range_of(self, form: LinearForm) -> Bounds | None:
        search = RangeSearch(self.model, self.density.nodes.take(self.density.p > NEGLIGIBLE_MASS))
        with suppress(Undecidable):
            return form_span(form, search.range_of(self.problem, *moment_of(form)))
        return None

    def details(self) -> Details:
        quantiles = {
            name: dict(zip(_REPORTED_LEVELS, self._quantiles(name, _REPORTED_LEVELS), strict=True))
            for name in self._continuum.continuous
        }
        return replace(super().details(), quantiles=quantiles)

    def _quantiles(self, name: str, levels: Sequence[float]) -> list[float]:
        return list(self.density.marginal_quantiles(name, levels).tolist())

    def blocks(self) -> Iterator[Distribution]:
        support, total, continuous = self.model.support, self.model.total, self._continuum.continuous
        assert isinstance(support, Endless)
        scope, values = listing(support, self._continuum, self._extent, self.density.log_density)
        prior = self.prior if support.prior else None
        yield Distribution(
            len(values),
            support.variables,
            point_reader(scope.points),
            p=None if continuous else values,
            density=values if continuous else None,
            weight=values * total if total else None,
            prior=np.exp(prior.log_density(scope)) if prior else None,
            shares={name: self._shares(name) for name in support.finite if continuous},
            continuous=continuous,
        )

    def _shares(self, name: str) -> dict[str, float]:
        """The probability of each value of a finite variable."""
        levels, codes = distinct(self.problem.space.points.column(name))
        masses = np.bincount(codes, self.fit.p).tolist()
        return {write_value(levels[code]): masses[code] for code in np.unique(codes)}

    def _drawn(self, count: int, random: np.random.Generator) -> Nodes:
        try:
            return self.density.draw(count, random)
        except Unresolved:
            message = "the density is too narrow in places to draw from"
            error = Diagnostic("error", "cannot-sample", message, self.model.support.position)
            raise ProblemError(error, status="not_converged") from None

    def samples(self, count: int, random: np.random.Generator) -> Iterator[Distribution]:
        for size in batch_sizes(count):
            points = self._continuum.scope(self._drawn(size, random)).points
            yield Distribution(
                size, self.model.support.variables, point_reader(points), continuous=self._continuum.continuous
            )

    def log_p_of_data(self) -> Floats:
        data, continuum, support = self.model.data, self._continuum, self.model.support
        assert data is not None and isinstance(support, Endless)
        rows = grid_points_of(data, support)
        inside, coordinates = rows != MISSING, []
        for (name, interval), axis in zip(continuum.intervals.items(), continuum.axes, strict=True):
            own = data.scope.points.flat(finite_numbers(Text(name, support.position).as_name, data.scope))
            if interval.step:
                own = (own - continuum.value_of(name, np.zeros(1))) / interval.step
                inside &= np.abs(own - np.rint(own)) < _NEARLY_WHOLE
            inside &= (own >= axis.low) & (own <= axis.high)
            coordinates.append(own)
        scope = continuum.scope(Nodes.at(np.array(coordinates), np.where(inside, rows, 0)))
        return np.where(inside, self.density.log_density(scope), -np.inf)

    def _log_sum_of(self, continuum: Continuum) -> float | None:
        """The log of the integral of a continuum's prior, or None if that is infinite."""
        log_sum = math.log(continuum.volume)
        if continuum.prior or continuum.where:
            log_sum = replace(self.density, continuum=continuum, log_density=continuum.log_prior, trees=()).log_mass()
        return log_sum if log_sum < math.inf else None

    @cached_property
    def _log_prior_sum(self) -> float | None:
        return self._log_sum_of(self._continuum)

    def log_prior_sum(self) -> float | None:
        return self._log_prior_sum

    def log_size(self) -> float | None:
        return self._log_sum_of(replace(self._continuum, prior=None)) if self._continuum.prior else self._log_prior_sum

    @property
    def prior(self) -> Density | None:
        if (log_sum := self._log_prior_sum) is None:
            return None
        return replace(self.density, log_density=lambda scope: self._continuum.log_prior(scope) - log_sum, trees=())
