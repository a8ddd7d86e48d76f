"""Gibbs sampling (Geman and Geman 1984) of p(x) ∝ exp(the sum of some scores over x's cells), on thousands of chains.

A *sweep* draws each variable of every chain in turn, given the others. The chains fall into independent *batches*,
whose scatter gives every error. *Work* is counted for one sweep of one chain, in units of about a nanosecond.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from maxent_cli.backends.factors.scopes import Scopes, TableScope
from maxent_cli.backends.sampling.lookups import ChainValues, Lookups, Singles
from maxent_cli.backends.sampling.mixture import Mixture, Parts, learnt, mean_fields
from maxent_cli.backends.sampling.pairs import QuadraticForm
from maxent_cli.limits import memory_limit
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.threads import made_ahead, map_in_threads

# With this many batches, an error is itself good to 13%.
BATCHES = 32
# A forbidden cell scores this far below the rest: e^-60 is past what any run could draw.
WALL = 60.0

# Enough chains that NumPy's overhead for each call is small, and few enough that a sweep stays in the cache.
MOST_CHAINS, _FEWEST_CHAINS = 4096, 512
# Between those, as many as make a sweep of them all take about this much work.
_SWEEP_WORK = 2e7
# The work of drawing one of two values; of one value of more; of a look-up; of one entry of the quadratic form.
_BINARY_WORK, _VALUE_WORK, _LOOKUP_WORK, _PRODUCT_WORK = 5.0, 8.0, 4.0, 0.06
# What a chain costs however small the model: mostly choosing and judging a jump.
_CHAIN_WORK = 150.0
# The quadratic form is dense. With this many indicators, a matrix of their levels takes 60 MB.
_MOST_INDICATORS = 1400
# A sample keeps at most this many bytes of outcomes, and this share of the memory, but always a few sweeps.
_MOST_KEPT_BYTES, _KEPT_SHARE, _FEWEST_KEPT = 2**26, 1 / 16, 3
# Sweeps are counted many at a time, up to this share of that. One by one, writing out the counts would be all the cost.
_COUNTED_SHARE = 1 / 4
# Variables that zeros lock together are also drawn as one, up to this many combinations of values.
_MOST_JOINT_VALUES = 256
# Chains are also offered a jump to a whole new outcome, every so many sweeps, while this share of them takes it.
_JUMP_EVERY, _LEAST_JUMPING = 2, 0.01
# Keeps the logarithm of a float32's odds finite.
_LEAST_ODDS = 2.0**-24


@frozen
class Chains:
    """One outcome for each chain. Sweeps change it in place."""

    values: ChainValues
    # The same outcomes as the `QuadraticForm` holds them; empty without one.
    indicators: Singles

    def __len__(self) -> int:
        return int(self.values.shape[1])


@frozen
class Draws:
    """What some sweeps of all the chains have drawn."""

    # Cells × batches: the share of a batch's outcomes that had the cell.
    shares: Floats
    # Some sweeps' outcomes, evenly spaced, as variables × sweeps × chains.
    kept: ChainValues
    # How many outcomes were counted.
    size: int

    @cached_property
    def marginals(self) -> Floats:
        return np.asarray(self.shares.mean(axis=1))


def batch_errors(by_batch: Floats) -> Floats:
    """The standard error of the mean over the last axis."""
    return np.asarray(by_batch.std(axis=-1, ddof=1) / math.sqrt(BATCHES))


def most_kept_bytes() -> float:
    """The room that a sample's outcomes may take."""
    return min(_MOST_KEPT_BYTES, _KEPT_SHARE * memory_limit())


def skip(sweeps: Iterator[ChainValues], count: int) -> None:
    """Lets the chains make so many sweeps unseen."""
    for _ in range(count):
        next(sweeps)


def work_of(scopes: Scopes) -> tuple[float, bool]:
    """The work of a sweep, and whether that is with the tables of one or two variables as a `QuadraticForm`."""
    sizes, indicators = scopes.sizes, 1 + sum(scopes.sizes) - len(scopes.sizes)
    work = _CHAIN_WORK + sum(_BINARY_WORK if size == 2 else _VALUE_WORK * size for size in sizes)
    of_pairs = _LOOKUP_WORK * (sum(sizes) + len(sizes))
    for group in scopes.groups:
        own = _LOOKUP_WORK * len(group.numbers) * (sum(group.shape) + len(group.shape))
        if len(group.shape) == 2:
            of_pairs += own
        else:
            work += own
    as_form = _PRODUCT_WORK * indicators**2 if indicators <= _MOST_INDICATORS else math.inf
    return work + min(of_pairs, as_form), as_form < of_pairs


class Gibbs:
    """A sampler for the tables of one factor graph, under any scores."""

    def __init__(self, scopes: Scopes, allowed: Mask) -> None:
        """The cells that are not `allowed` show which variables must also be drawn together."""
        self.scopes = scopes
        self.work, has_form = work_of(scopes)
        self._form = QuadraticForm(scopes) if has_form else None
        self._learnt: Parts | None = None
        every = [*((variable,) for variable in range(len(scopes.sizes))), *scopes.joint]
        touching = defaultdict[int, list[TableScope]](list)
        for scope in every:
            for variable in scope:
                touching[variable].append(scope)

        def outside_form(among: list[TableScope]) -> list[TableScope]:
            return [scope for scope in among if len(scope) > 2 or not has_form]

        self._lookups = Lookups(scopes, outside_form(every))
        self._of_variable = [Lookups(scopes, outside_form(own), (variable,)) for variable, own in touching.items()]
        self._of_block = {
            block: Lookups(scopes, sorted({scope for variable in block for scope in touching[variable]}), block)
            for block in _locked(scopes, allowed)
        }
        self.work += _LOOKUP_WORK * sum(own.size for own in self._of_block.values())
        self.chain_count = int(np.clip(2 ** round(math.log2(_SWEEP_WORK / self.work)), _FEWEST_CHAINS, MOST_CHAINS))
        self._type = np.min_scalar_type(max(scopes.sizes) - 1)
        # How many sweeps' outcomes a sample has room for.
        self._room = int(most_kept_bytes() / (self.chain_count * len(scopes.sizes) * self._type.itemsize))

    def chains(self, values: ChainValues | Indices) -> Chains:
        """Chains that start at a copy of these outcomes."""
        own = np.array(values, self._type, order="C").reshape(len(values), -1)
        return Chains(own, self._form.encoded(own) if self._form else np.zeros(0, np.float32))

    def independent(self, p: Floats, count: int, random: np.random.Generator) -> Indices:
        """Outcomes whose variables are each drawn in proportion to p in their own table."""
        return np.array([random.choice(len(own), count, p=own / own.sum()) for own in self.scopes.by_variable(p)])

    def totals(self, scores: Floats, chains: Chains, matrix: Floats | None = None) -> Floats:
        """For each chain, the sum of the scores over its cells. The form's `matrix` of them spares making it again."""
        totals = self._lookups.totals(scores, chains.values)
        if not self._form:
            return totals
        return totals + self._form.totals(self._form.matrix(scores) if matrix is None else matrix, chains.indicators)

    def counts(self, chains: Chains, weights: Floats | None = None) -> Floats:
        """For each cell, the number of chains that have it, or the sum of their weights."""
        counts = self._lookups.counts(chains.values, weights)
        return counts + self._form.counts(chains.indicators, weights) if self._form else counts

    def sample(self, sweeps: Iterator[ChainValues], chains: Chains, length: int, most_kept: int) -> Draws:
        """Counts the outcomes of the next `length` of the chains' sweeps, and keeps those of some."""
        counts, (variables, count) = np.zeros((BATCHES, self.scopes.cell_count)), chains.values.shape
        most_kept = min(most_kept, length, max(self._room, _FEWEST_KEPT))
        keeping = np.linspace(length - 1, 0, most_kept).round().astype(np.intp)[::-1]
        kept = np.empty((variables, len(keeping), count), self._type)
        at_once = 1 + int(_COUNTED_SHARE * self._room)
        for first in range(0, length, at_once):
            drawn = np.stack([next(sweeps).copy() for _ in range(first, min(first + at_once, length))], axis=1)
            is_due = keeping // at_once == first // at_once
            kept[:, is_due] = drawn[:, keeping[is_due] - first]
            batches = np.split(drawn, BATCHES, axis=2)
            counts += map_in_threads(lambda batch: self.counts(self.chains(batch)), batches, drawn.size)
        return Draws(counts.T * (BATCHES / (length * count)), kept, length * count)

    def sweeps(self, scores: Floats, chains: Chains, random: np.random.Generator) -> Iterator[ChainValues]:
        """Without end, sweeps the chains and yields their values."""
        singles, form, values = scores.astype(np.float32), self._form, chains.values
        couplings = form.couplings(scores) if form else []
        jumps = self._jumps(scores, chains, random)
        # What is made on another thread has a generator of its own, so that a seed always gives the same draws.
        binaries = self.scopes.sizes.count(2)
        noises = made_ahead(partial(_logistic, binaries, len(chains), random.spawn(1)[0]), binaries * len(chains))
        while True:
            next(jumps, None)
            for block, lookups in self._of_block.items():
                values[list(block)] = lookups.combinations[:, _drawn(lookups.conditional(singles, values), random)]
            if form:
                self._sweep_by_panels(form, couplings, singles, chains, iter(next(noises)), random)
            else:
                for variable, lookups in enumerate(self._of_variable):
                    values[variable] = _drawn(lookups.conditional(singles, values), random)
            yield values

    def learn(self, scores: Floats, outcomes: Chains, random: np.random.Generator) -> None:
        """Fits the jumps of later runs to these outcomes. No run adapts to itself, so each keeps the model's law."""
        if self._form:
            self._learnt = learnt(self._form, self._learnt, outcomes.indicators, self.totals(scores, outcomes), random)

    def _jumps(self, scores: Floats, chains: Chains, random: np.random.Generator) -> Iterator[None]:
        """Takes a turn in each sweep. In some it offers each chain a whole new outcome, until hardly any takes it."""
        if not (form := self._form):
            return
        matrix, [for_offers] = form.matrix(scores), random.spawn(1)
        mixture = Mixture(form, mean_fields(form, matrix), *([self._learnt] if self._learnt else []))

        def log_odds(outcomes: Chains) -> Floats:
            """The logarithm of the model's weight over the mixture's."""
            return self.totals(scores, outcomes, matrix) - mixture.log_p(outcomes.indicators)

        def offer() -> tuple[Chains, Floats]:
            indicators = mixture.draw(len(chains), for_offers)
            outcomes = Chains(form.decoded(indicators).astype(self._type), indicators)
            return outcomes, log_odds(outcomes)

        for offered, new in made_ahead(offer, chains.indicators.size):
            taken = log_odds(chains) - new < random.standard_exponential(len(chains))
            # In arithmetic, since a masked copy is several times slower.
            chains.values[:] ^= (chains.values ^ offered.values) * taken
            chains.indicators[:] = form.encoded(chains.values)
            if taken.sum() < int(_LEAST_JUMPING * len(chains)):
                return
            yield from [None] * _JUMP_EVERY

    def _sweep_by_panels(
        self,
        form: QuadraticForm,
        couplings: list[tuple[Singles, Singles]],
        scores: Singles,
        chains: Chains,
        noise: Iterator[Singles],
        random: np.random.Generator,
    ) -> None:
        """Draws each variable in turn, with the fields from outside its panel worked out for the whole panel.

        `noise` has a row of logistic noise for each variable of two values.
        """
        values, indicators = chains.values, chains.indicators
        if self._of_block:
            indicators[:] = form.encoded(values)
        for (variables, rows), (outside, within) in zip(form.panels, couplings, strict=True):
            sizes = [self.scopes.sizes[variable] for variable in variables]
            fields, own, row = outside @ indicators, indicators[rows], 0
            for variable, size in zip(variables, sizes, strict=True):
                end, lookups = row + size - 1, self._of_variable[variable]
                if size == 2 and not lookups.size:
                    own[row] = values[variable] = within[row] @ own + fields[row] > next(noise)
                elif size > 1:
                    totals = lookups.conditional(scores, values)
                    totals[1:] += within[row:end] @ own + fields[row:end]
                    values[variable] = _drawn(totals, random)
                    own[row:end] = values[variable] == np.arange(1, size, dtype=values.dtype)[:, None]
                row = end


def _locked(scopes: Scopes, allowed: Mask) -> Iterator[TableScope]:
    """The tables whose allowed cells cannot all be reached by changing one variable at a time, as with `a = b`."""
    may_lock = (scopes.by_table(~allowed) > 1) & (scopes.lengths <= _MOST_JOINT_VALUES)
    for scope, number in scopes.joint.items():
        if may_lock[number]:
            cells = allowed[scopes.cells(scope)].reshape(scopes.shape(scope))
            reached, before = np.arange(cells.size).reshape(cells.shape) == cells.argmax(), 0
            while reached.sum() > before:
                before = reached.sum()
                for axis in range(cells.ndim):
                    reached = cells & reached.any(axis=axis, keepdims=True)
            if (reached != cells).any():
                yield scope


def _logistic(rows: int, columns: int, random: np.random.Generator) -> Singles:
    """Finite logistic noise, log(1/u − 1), straight from the generator's bits. Its own method is far slower."""
    bits = random.bit_generator.random_raw((rows * columns + 1) // 2).view(np.int32)[: rows * columns]
    odds = (bits & 0x7FFFFFFF | 1).astype(np.float32).reshape(rows, columns)
    np.divide(np.float32(2**31), odds, out=odds)
    odds -= 1
    odds += np.float32(_LEAST_ODDS)
    return np.log(odds, out=odds)


def _drawn(totals: Singles, random: np.random.Generator) -> ChainValues:
    """For each column, a row with a chance in proportion to the exponential of its entry. It overwrites `totals`."""
    if len(totals) == 2:
        return np.asarray(totals[1] - totals[0] > _logistic(1, totals.shape[1], random)[0]).view(np.uint8)
    totals -= totals.max(axis=0)
    np.exp(totals, out=totals)
    for row in range(1, len(totals)):  # `cumsum` down the rows is slower
        totals[row] += totals[row - 1]
    thresholds = (1 - random.random(totals.shape[1], np.float32)) * totals[-1]
    return np.asarray((totals[:-1] < thresholds).sum(axis=0, dtype=np.min_scalar_type(len(totals))))
