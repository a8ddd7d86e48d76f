"""A model as the sampler sees it: scores from multipliers, and misses in standard errors of the data."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from maxent_cli.backends.factors.columns import Columns
from maxent_cli.backends.factors.graph import factor_graph
from maxent_cli.backends.factors.scopes import Scope, Scopes
from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.boundaries import Allowed
from maxent_cli.backends.sampling.gibbs import Chains, Gibbs, Run
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Mask


class Program:
    def __init__(self, model: Model, allowed: Allowed) -> None:
        self.model, self.graph, self.allowed = model, factor_graph(model), allowed
        self.columns, self.targets, self.scopes = Columns(self.graph), allowed.targets, self.graph.scopes
        self.gibbs = Gibbs(self.scopes, _locked(self.scopes, allowed.cells))
        self.log_prior = np.where(self.graph.log_prior > -np.inf, self.graph.log_prior, 0.0)
        # The cells of the variables' own tables come first.
        self.levels = slice(0, sum(self.scopes.sizes))
        least, greatest = self.columns.bounds(allowed.cells)
        self.varies: Mask = greatest > least

    def scores(self, multipliers: Floats) -> Floats:
        return self.log_prior + self.graph.tilt + self.columns.scores(multipliers)

    def walled(self, multipliers: Floats) -> Floats:
        """With forbidden cells far down, but finite, so that a chain that starts in one can find its way out."""
        scores, cells, starts = self.scores(multipliers), self.allowed.cells, self.scopes.starts
        # Each table's own level is of no account, and would cost float32 its digits.
        peaks = np.maximum.reduceat(np.where(cells, scores, -np.inf), starts[:-1])
        scores = np.where(cells, scores - np.repeat(peaks, np.diff(starts)), 0.0)
        return np.where(cells, scores, 4 * scores.min() - settings.WALL)

    def smoothed_log_p(self, run: Run) -> Floats:
        """For each variable's values, with a little for those that are allowed but were not seen."""
        sizes, starts = self.scopes.sizes, self.scopes.starts[: len(self.scopes.sizes)]
        p = (run.marginals[self.levels] + 1 / run.outcomes) * self.allowed.cells[self.levels]
        return np.asarray(np.log(p / np.repeat(np.add.reduceat(p, starts), sizes)))

    def gaps(self, multipliers: Floats, means: Floats) -> Floats:
        """The dual's gradient."""
        return np.where(self.varies, means - self.targets.effective(multipliers, means), 0.0)

    @cached_property
    def rows(self) -> Floats:
        """For each column, the size of the sample that its target is taken to come from."""
        constraints, data = self.model.constraints, self.model.data
        rows = np.full(self.columns.count, float(settings.TYPED_ROWS))
        for group, columns in zip(constraints.groups, constraints.columns_of_groups(), strict=True):
            if group.is_observed and data is not None:
                # Weights that sum to less than their number are shares, not counts.
                rows[columns] = max(data.total, len(data.counts))
        return rows

    def variances(self, run: Run, chains: Chains) -> Floats:
        columns, gibbs = self.columns, self.gibbs
        variances = np.maximum(columns.squares(run.marginals) - columns.means(run.marginals) ** 2, 0.0)
        several = np.flatnonzero(columns.table_counts > 1)
        if len(several) <= settings.PROBES:
            scores = (columns.matrix[:, [column]].toarray()[:, 0] for column in several.tolist())
            variances[several] = [gibbs.totals(own, chains).var() for own in scores]
        else:
            probes = np.random.default_rng(0).standard_normal((settings.PROBES, len(chains)))
            sums = [columns.rough_means(gibbs.weighted_counts(chains, probe - probe.mean())) for probe in probes]
            variances[several] = np.square(sums).mean(axis=0)[several] / len(chains)
        return variances

    def standard_errors(self, variances: Floats) -> Floats:
        """Of the data's mean of each feature. However rare a feature, one row more or less could not be told."""
        return np.maximum(np.sqrt(variances / self.rows), self.finest_steps / self.rows)

    @cached_property
    def finest_steps(self) -> Floats:
        """The least difference between two values of a feature within one table."""
        matrix, steps = self.columns.matrix, np.where(self.columns.sizes > 0, 2 * self.columns.sizes, 1.0)
        column_of = np.repeat(np.arange(self.columns.count), np.diff(matrix.indptr))
        table_of = np.searchsorted(self.scopes.starts, matrix.indices, side="right")
        order = np.lexsort((matrix.data, table_of, column_of))
        gaps = np.diff(matrix.data[order])
        counted = (np.diff(column_of) == 0) & (np.diff(table_of[order]) == 0) & (gaps > 0)
        np.minimum.at(steps, column_of[1:][counted], gaps[counted])
        return steps

    def root_mean_square(self, values: Floats, multipliers: Floats, gaps: Floats) -> float:
        """Over the columns that have a say: a slack interval must not thin out the misses of the others."""
        counted = self.varies & (~self.targets.is_interval | (multipliers != 0) | (gaps != 0))
        return math.sqrt(np.square(values[counted]).mean()) if counted.any() else 0.0


def batch_errors(by_batch: Floats) -> Floats:
    """Of the mean over the last axis."""
    return np.asarray(by_batch.std(axis=-1, ddof=1) / math.sqrt(by_batch.shape[-1]))


def _locked(scopes: Scopes, allowed: Mask) -> Iterator[Scope]:
    """The tables whose allowed cells cannot all be reached by changing one variable at a time, as with `a = b`."""
    forbidden = scopes.sums((~allowed).astype(np.float64))
    for scope, number in scopes.joint.items():
        if forbidden[number] > 1 and math.prod(shape := scopes.shape(scope)) <= settings.MOST_JOINT_VALUES:
            cells = allowed[scopes.cells(scope)].reshape(shape)
            reached, before = np.arange(cells.size).reshape(shape) == cells.argmax(), 0
            while before < (before := reached.sum()):
                for axis in range(len(shape)):
                    reached = cells & reached.any(axis=axis, keepdims=True)
            if (reached != cells).any():
                yield scope
