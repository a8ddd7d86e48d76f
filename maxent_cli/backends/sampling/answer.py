"""The answer as the audit's chains show it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Answer, Batches
from maxent_cli.backends.factors.outcomes import drawn, values_of_data
from maxent_cli.backends.figures import Details, Distribution, Entropy, Figures, Information
from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.audit import Audit
from maxent_cli.backends.sampling.measure import Sampled
from maxent_cli.backends.sampling.program import Program, batch_errors
from maxent_cli.backends.sampling.steps import Stepper
from maxent_cli.backends.sampling.tables import Values
from maxent_cli.diagnostics import Diagnostic
from maxent_cli.language.labels import MISSING
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats


@entity
class SampledAnswer(Answer):
    program: Program
    audit: Audit
    # By batch, and for the features as the program centres them.
    log_zs: Floats
    # Of the prior alone, likewise; None if that could not be estimated.
    log_prior_sums: Floats | None
    # The logarithm of the number of outcomes, if `where` leaves that plain.
    log_size: float | None
    # The audit's outcomes for each one of the fit's last round.
    length_ratio: float
    # One batch of chains, or None for all.
    batch: int | None = None

    def _mean(self, by_batch: Floats) -> Floats:
        return by_batch.mean(axis=-1) if self.batch is None else by_batch[..., self.batch]

    @cached_property
    def measure(self) -> Measure:
        kept = self.audit.run.kept
        own = kept if self.batch is None else np.split(kept, settings.BATCHES, axis=2)[self.batch]
        return Sampled(self.program.graph.tabulator.columns, self.model.names, own.reshape(len(own), -1))

    @cached_property
    def batches(self) -> Batches | None:
        if self.batch is not None:
            return None
        answers = tuple(replace(self, batch=batch) for batch in range(settings.BATCHES))
        return Batches(
            answers, math.sqrt(1 + self._fit_variance), self._nudged, self._excess, self._independent_outcomes
        )

    def _nudged(self) -> tuple[Measure, float]:
        """Along Newton's direction, to the first order, and no further than leaves every outcome some weight."""
        program, gibbs, kept = self.program, self.program.gibbs, self.audit.run.kept
        stepper = Stepper(program, self.fit.multipliers, self.audit.run, program.varies, np.random.default_rng(0))
        scores = program.columns.scores(stepper.direction(settings.LEAST_DAMPING))
        totals = np.concatenate([gibbs.totals(scores, gibbs.chains(own)) for own in kept.swapaxes(0, 1)])
        totals -= totals.mean()
        share = 1 / max(1.0, -2 * float(totals.min()))
        p = (1 + share * totals) / len(totals)
        return Sampled(program.graph.tabulator.columns, self.model.names, kept.reshape(len(kept), -1), p), share

    @cached_property
    def _fit_variance(self) -> float:
        """What the error in λ adds to a figure's variance, as a multiple of the sample's own.

        The last round's length gives one estimate. The audit's misses, beside their scatter, give another.
        """
        program, audit, multipliers = self.program, self.audit, self.fit.multipliers
        gaps, errors = program.gaps(multipliers, audit.means.mean(axis=1)), program.standard_errors(audit.variances)
        scatter = program.root_mean_square(batch_errors(audit.means) / errors, multipliers, gaps)
        return max(self.length_ratio, (audit.miss / scatter) ** 2 - 1 if scatter else 0.0)

    @property
    def _excess(self) -> float:
        """The dual is above its minimum by about half a unit for each column and independent outcome of the fit."""
        moving = np.count_nonzero(self.fit.multipliers)
        return float(moving * self._fit_variance / (2 * self.audit.run.outcomes))

    @cached_property
    def _autocorrelation_time(self) -> float:
        """In sweeps, of the slowest variable, but for those too rare to tell."""
        run, levels = self.audit.run, self.program.levels
        spreads = run.marginals[levels] * (1 - run.marginals[levels])
        is_seen = spreads * run.outcomes >= settings.FEWEST_MOVERS
        return float((batch_errors(run.shares[levels][is_seen]) ** 2 * run.outcomes / spreads[is_seen]).max(initial=1))

    @property
    def _independent_outcomes(self) -> float:
        return min(self.audit.run.kept[0].size, self.audit.run.outcomes / self._autocorrelation_time)

    @cached_property
    def figures(self) -> Figures:
        centres, is_boundary = self.program.graph.centres, bool(self.fit.directions)
        means = self._mean(self.audit.means) + centres
        return Figures(
            self._as_typed(means, self.measure),
            means,
            centres,
            Entropy(self._entropy(), "shannon", None if self.log_size is None else Information(self.log_size)),
            self._divergence(),
            log_z=None if is_boundary else float(self._mean(self.log_zs) + self.fit.multipliers @ centres),
            held="part of the support at probability 0" if is_boundary else None,
            notes=(self._note(),),
        )

    def details(self) -> Details:
        return Details(self._spreads_as_typed(self.audit.variances))

    def _mean_score(self, scores: Floats) -> float:
        return float(scores @ self._mean(self.audit.run.shares))

    def _entropy(self) -> float:
        """With hard targets in place of their sampled means: an error in λ then counts only in the second order."""
        targets, multipliers = self.program.targets, self.fit.multipliers
        means = np.where(targets.hard, targets.ends(multipliers), self._mean(self.audit.means))
        fixed = self._mean_score(self.program.log_prior + self.program.graph.tilt)
        return float(self._mean(self.log_zs) - multipliers @ means - fixed)

    def _divergence(self) -> Information | None:
        if self.log_prior_sums is None:
            return None
        nats = float(self._mean(self.log_prior_sums)) - self._mean_score(self.program.log_prior) - self._entropy()
        return Information(max(nats, 0.0) if self.batch is None else nats)

    def _note(self) -> Diagnostic:
        message = (
            f"this is a Monte Carlo estimate: on {len(self.audit.chains):,} fresh chains from scattered starts, "
            f"it misses the targets by {self.audit.miss:.2f} standard errors of the data, in root mean square"
        )
        is_typed = not all(group.is_observed for group in self.model.constraints.groups)
        hint = f"a typed target counts as the mean of {settings.TYPED_ROWS:,} rows" if is_typed else None
        return Diagnostic("note", "estimated", message, None, hint)

    def samples(self, count: int, random: np.random.Generator) -> Iterator[Distribution]:
        """The chains run on from one batch to the next, or every batch would start from the same outcomes."""
        return (drawn(self.program.graph.tabulator.columns, some) for some in self._outcomes(count, random))

    def _outcomes(self, count: int, random: np.random.Generator) -> Iterator[Values]:
        gibbs = self.program.gibbs
        with np.errstate(all="ignore"):
            sweep = gibbs.sweeper(self.program.walled(self.fit.multipliers), random)
        chains = gibbs.chains(self.audit.chains.values[:, random.permutation(len(self.audit.chains))[: max(count, 1)]])
        for done in range(0, max(count, 1), len(chains)):
            for _ in range(math.ceil(settings.THINNING * self._autocorrelation_time)):
                sweep(chains)
            yield chains.values[:, : count - done].copy()

    def log_p_of_data(self) -> Floats:
        program, gibbs, values = self.program, self.program.gibbs, values_of_data(self.model)
        scores, forbidden = program.scores(self.fit.multipliers), (~program.allowed.cells).astype(np.float64)
        blocks = np.array_split(np.maximum(values, 0), math.ceil(values.size / settings.BLOCK), axis=1)
        totals = [
            np.where(gibbs.totals(forbidden, rows) > 0, -np.inf, gibbs.totals(scores, rows))
            for rows in map(gibbs.chains, blocks)
        ]
        return np.where((values == MISSING).any(axis=0), -np.inf, np.concatenate(totals) - self._mean(self.log_zs))
