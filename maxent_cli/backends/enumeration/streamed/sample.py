"""The *working sample*: some rows of a stream in memory, to which passes add the most extreme of the others.

This is column generation (Gilmore and Gomory 1961). Without caps, whatever the sample can meet the table can. What the
sample cannot meet is proved by a direction in λ, and the proof holds for the table too, unless some other row scores
higher along it. So a pass fetches any such rows, and the sample is then exact along that direction.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Final, NamedTuple

import numpy as np

from maxent_cli.backends.enumeration.limits import link_on, require_room_for_the_total
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.enumeration.streamed.formula import FormulaReduction, RowFormula
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import Node
from maxent_cli.language.uses import uses
from maxent_cli.model.evaluation.judging import finite_numbers
from maxent_cli.model.model import Model
from maxent_cli.model.stream.blocks import RowBlock, Weighed, scope_of
from maxent_cli.model.stream.resources import not_streamed
from maxent_cli.model.stream.support import StreamedRows, sample_rows
from maxent_cli.model.support.space import Space, log_prior_at
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices

# A pass brings back this many rows in all, and at most so many along one direction. With many, the next linear program
# is nearly the last.
_ROWS_A_PASS: Final = 2**14
_ROWS_A_PROBE: Final = 256
# A score that passes the sample's best by less than this share of its terms has not passed it.
_SCORE_ROUNDING: Final = 1e-13


class Probe(NamedTuple):
    """Asks for the rows with the highest direction · f + objective."""

    direction: Floats
    objective: Node | None = None

    @property
    def key(self) -> Hashable:
        """The same for probes that rank the rows alike."""
        length = 1 if self.objective else np.abs(self.direction).max(initial=0) or 1
        return (self.direction / length + 0.0).tobytes(), self.objective


@entity
class _Above(FormulaReduction[tuple[RowBlock, Floats]]):
    """The `count` best rows along a probe and their scores, of those that may have a weight and score above `least`."""

    probe: Probe
    least: float
    count: int

    @property
    def trees(self) -> Sequence[Node | None]:
        return *self.rows.keys, self.probe.objective

    def of(self, block: RowBlock, counted: Weighed) -> tuple[RowBlock, Floats] | None:
        features = block.once((self.rows, _Above), lambda: self.rows.features(counted.scope))
        direction, objective = self.probe
        sides, has_caps = self.rows.formula.sides(features), self.rows.formula.limits
        possible = self.rows.limits(counted, sides)[1] > 0 if has_caps else (counted.logs > -np.inf) & (sides >= 0)
        scores = features.scores(direction) + (finite_numbers(objective, counted.scope, possible) if objective else 0)
        above = np.flatnonzero(possible & (scores > self.least))
        best = above[self._best(scores[above])]
        return (block.take(counted.rows[best]), scores[best]) if len(best) else None

    def combine(self, first: tuple[RowBlock, Floats], second: tuple[RowBlock, Floats]) -> tuple[RowBlock, Floats]:
        scores = np.append(first[1], second[1])
        return RowBlock.joined(first[0], second[0]).take(best := self._best(scores)), scores[best]

    def _best(self, scores: Floats) -> Indices:
        return np.argsort(-scores, kind="stable")[: self.count]


class _LimitSums(FormulaReduction[Floats]):
    """The sums of the rows' least and greatest p under `weight_ratio`, and of their p at a ratio of 1."""

    def of(self, block: RowBlock, counted: Weighed) -> Floats:
        at_one = np.exp(counted.logs + self.rows.formula.log_unit)
        return np.array([own.sum() for own in (*self.rows.limits(counted), at_one)])


class WorkingSample:
    """`listed` is the model on the sample. It is replaced as the sample grows, but keeps its targets and centres."""

    def __init__(self, model: Model, support: StreamedRows, rows: RowFormula) -> None:
        self.stream, self.support, self._model = support.stream, support, model
        size, most = support.space.size, 2 * sample_rows(len(rows.keys))
        chosen = np.sort(np.random.default_rng(0).choice(size, min(size, most), replace=False))
        self._table = support.table.subset(chosen) if size > most else support.table
        self._log_prior = support.space.log_prior[chosen]
        # The probes along which the sample is known to be exact.
        self._probed: set[Hashable] = set()
        # The results of passes that bound a mean score under caps, by what they were asked.
        self.bounds: dict[Hashable, Floats] = {}
        # Caps that differ from row to row may miss the total on the table but not on the sample, or the reverse.
        if (limits := model.ratio_limits) and uses(limits.least, limits.greatest).columns:
            require_room_for_the_total(limits, *self.stream.now(_LimitSums(rows))[0])
        with self._as_the_samples_fault():
            self.listed = ListedProblem.of(model, self._space())
        self.rows = replace(rows, centres=self.listed.centres)

    @contextmanager
    def _as_the_samples_fault(self) -> Iterator[None]:
        """Refuses the stream if its caps leave room for the total, but the sample's do not."""
        try:
            yield
        except ProblemError as error:
            limits = self._model.ratio_limits
            if error.status == "infeasible" and limits and uses(limits.least, limits.greatest).columns:
                raise not_streamed(self._table.source, "a `weight_ratio` this tight", self.support.position) from None
            raise

    def _space(self) -> Space:
        """The sample, with its prior scaled to the table's sum, which caps on absolute ratios are measured against."""
        scale = self.support.census.log_total - np.logaddexp.reduce(self._log_prior)
        return Space(scope_of(self._table), self._log_prior + scale, np.ones(1))

    def fetch(self, listed: ListedProblem, probes: Iterable[Probe]) -> bool:
        """Adds the rows that pass the best of the sample along a probe, and says whether there were any.

        `listed` is the sample on some faces, to which the rows must keep. It takes one pass, unless every probe has
        been made before.
        """
        face = tuple(cut.direction.tobytes() for cut in listed.cuts)
        keyed = {(probe.key, face): probe for probe in probes}
        if not (new := [probe for key, probe in keyed.items() if key not in self._probed]):
            return False
        self._probed |= keyed.keys()
        rows = self.rows.with_formula(cuts=listed.cuts)
        count = int(np.clip(_ROWS_A_PASS // len(new), 1, _ROWS_A_PROBE))
        results = self.stream.now(*(_Above(rows, probe, _best_score(listed, probe), count) for probe in new))
        if not (parts := [found[0] for found in results if found]):
            return False
        found = RowBlock.joined(*parts)
        numbers, firsts = np.unique(found.rows, return_index=True)
        if len(unseen := firsts[~np.isin(numbers, self._table.block.rows)]):
            self._add(found.take(unseen))
        return bool(len(unseen))

    def _add(self, block: RowBlock) -> None:
        self._table = self._table.extended(block)
        self._log_prior = np.append(self._log_prior, log_prior_at(self.support.prior, block.scope))
        space = self._space()
        with self._as_the_samples_fault():
            link = link_on(self._model, space, is_total_free=False)
        features, witness = self.rows.features(space.scope), self.rows.witness(space.scope)
        self.listed = replace(self.listed, space=space, features=features, witness=witness, link=link)


def _best_score(listed: ListedProblem, probe: Probe) -> float:
    """The highest score along a probe of the rows that may have a weight, plus its rounding."""
    direction, objective = probe
    own = listed.values(objective) if objective else 0.0
    noise = _SCORE_ROUNDING * (listed.features.magnitudes(direction) + np.abs(own))
    return float(
        np.max(listed.features.scores(direction) + own + noise, where=listed.region.limits[1] > 0, initial=-np.inf)
    )
