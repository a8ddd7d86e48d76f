"""Gibbs sampling (Geman and Geman 1984), on thousands of chains at once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import cycle

import numpy as np

from maxent_cli.backends.factors.scopes import Scope, Scopes
from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.jumps import Mixture
from maxent_cli.backends.sampling.pairs import Pairs
from maxent_cli.backends.sampling.tables import Singles, Tables, Values
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices

_LEAST_ODDS = 2.0**-24


@frozen
class Chains:
    """One outcome for each chain. Sweeps change it in place."""

    values: Values
    # The same outcomes as `Pairs` holds them; empty without that.
    indicators: Singles

    def __len__(self) -> int:
        return int(self.values.shape[1])


@frozen
class Run:
    # Cells × batches: the share of a batch's outcomes that had the cell.
    shares: Floats
    # Some sweeps' outcomes, evenly spaced, as variables × sweeps × chains.
    kept: Values
    outcomes: int

    @cached_property
    def marginals(self) -> Floats:
        return np.asarray(self.shares.mean(axis=1))


def work_of(scopes: Scopes) -> tuple[float, bool]:
    """For one sweep of one chain, and whether that is with the pairs in a dense matrix."""
    sizes, indicators = scopes.sizes, 1 + sum(scopes.sizes) - len(scopes.sizes)
    lookups = defaultdict[bool, float](float, {True: float(sum(sizes) + len(sizes))})
    for shape, numbers, _ in scopes.by_shape():
        lookups[len(shape) == 2] += len(numbers) * (sum(shape) + len(shape))
    draws = sum(settings.BINARY_WORK if size == 2 else settings.VALUE_WORK * size for size in sizes)
    plain = settings.LOOKUP_WORK * lookups[True]
    dense = settings.PRODUCT_WORK * indicators**2 if indicators <= settings.MOST_INDICATORS else math.inf
    return settings.CHAIN_WORK + draws + settings.LOOKUP_WORK * lookups[False] + min(plain, dense), dense < plain


class Gibbs:
    """For p(x) ∝ exp(the sum of some scores over x's cells)."""

    def __init__(self, scopes: Scopes, locked: Iterable[Scope] = ()) -> None:
        """The variables of each `locked` table are also drawn together."""
        self.scopes = scopes
        self.work, is_dense = work_of(scopes)
        self._pairs = Pairs(scopes) if is_dense else None
        every = [*((variable,) for variable in range(len(scopes.sizes))), *scopes.joint]
        self._tables = Tables(scopes, [scope for scope in every if len(scope) > 2 or not is_dense])
        around = defaultdict[int, list[Scope]](list)
        for scope in every:
            for variable in scope:
                around[variable].append(scope)
        self._own = {
            variable: Tables(scopes, looked_up, (variable,))
            for variable, own in around.items()
            if (looked_up := [scope for scope in own if len(scope) > 2 or not is_dense])
        }
        self._joint = {
            block: Tables(scopes, list(dict.fromkeys(scope for variable in block for scope in around[variable])), block)
            for block in locked
        }
        self.work += settings.LOOKUP_WORK * sum(len(own) * own.combinations.shape[1] for own in self._joint.values())
        fitting = 2 ** round(math.log2(settings.SWEEP_WORK / self.work))
        self.chain_count = int(min(max(fitting, settings.FEWEST_CHAINS), settings.MOST_CHAINS))

    def chains(self, values: Values | Indices) -> Chains:
        own = np.array(values.reshape(len(values), -1), np.min_scalar_type(max(self.scopes.sizes) - 1), order="C")
        return Chains(own, self._pairs.encoded(own) if self._pairs else np.zeros((0, 0), np.float32))

    def independent(self, log_p: Floats, count: int, random: np.random.Generator) -> Indices:
        """Draws of each variable from its own table of log-probabilities."""
        tables = (np.exp(log_p[self.scopes.cells((variable,))]) for variable in range(len(self.scopes.sizes)))
        return np.array([random.choice(len(p), count, p=p / p.sum()) for p in tables])

    def totals(self, scores: Floats, chains: Chains) -> Floats:
        """For each chain, the sum of the scores over its cells."""
        totals = self._tables.totals(scores, chains.values)
        return totals + self._pairs.totals(scores, chains.indicators) if self._pairs else totals

    def weighted_counts(self, chains: Chains, weights: Floats) -> Floats:
        """For each cell, the sum of the weights of the chains that have it."""
        counts = self._tables.weighted_counts(chains.values, weights)
        return counts + self._pairs.weighted_counts(chains.indicators, weights) if self._pairs else counts

    def run(self, sweep: Callable[[Chains], None], chains: Chains, sweeps: int, most_kept: int) -> Run:
        pairs, counts = self._pairs, np.zeros((self.scopes.cell_count, settings.BATCHES))
        grams = np.zeros((settings.BATCHES, *[pairs.size if pairs else 0] * 2), np.float32)
        keeping, kept = set(np.linspace(sweeps - 1, 0, min(most_kept, sweeps)).round().tolist()), []
        gathered, at_once = [], math.ceil(settings.GRAM_OUTCOMES * settings.BATCHES / len(chains))
        for at in range(sweeps):
            sweep(chains)
            self._tables.add_counts(chains.values, counts)
            gathered.append(chains.values.copy())
            if at in keeping:
                kept.append(gathered[-1])
            if len(gathered) == at_once or at == sweeps - 1:
                if pairs:
                    pairs.add_grams(gathered, grams)
                gathered.clear()
        counts += pairs.counts(grams) if pairs else 0
        outcomes = sweeps * len(chains)
        return Run(counts * (settings.BATCHES / outcomes), np.stack(kept, axis=1), outcomes)

    def sweeper(self, scores: Floats, random: np.random.Generator) -> Callable[[Chains], None]:
        """A function that draws each variable in turn, given the others."""
        singles = scores.astype(np.float32)
        couplings = self._pairs.couplings(scores) if self._pairs else None

        jump = self._jumper(scores, random)

        def sweep(chains: Chains) -> None:
            jump(chains)
            for block, tables in self._joint.items():
                drawn = _drawn(tables.conditional(singles, chains.values), random)
                chains.values[list(block)] = tables.combinations[:, drawn]
            if couplings:
                self._sweep_with_pairs(chains, singles, *couplings, random)
                return
            for variable, tables in self._own.items():
                chains.values[variable] = _drawn(tables.conditional(singles, chains.values), random)

        return sweep

    def _jumper(self, scores: Floats, random: np.random.Generator) -> Callable[[Chains], None]:
        """A function that now and then offers each chain a whole new outcome."""
        pairs, turns, is_useful = self._pairs, cycle(range(settings.JUMP_EVERY)), True
        if pairs is None or max(self.scopes.sizes) != 2:
            return lambda _: None
        mixture = Mixture(pairs.form(scores))

        def jump(chains: Chains) -> None:
            nonlocal is_useful
            if next(turns) or not is_useful:
                return
            offered = Chains(pairs.decoded(indicators := mixture.draw(len(chains), random)), indicators)
            new, old = (self.totals(scores, each) - mixture.log_p(each.indicators) for each in (offered, chains))
            taken = old - new < random.standard_exponential(len(chains))
            # In arithmetic, since a masked copy is several times slower.
            chains.values[:] ^= (chains.values ^ offered.values) * taken
            chains.indicators[:] = pairs.encoded(chains.values)
            is_useful = taken.sum() >= int(settings.LEAST_JUMPING * len(chains))

        return jump

    def _sweep_with_pairs(
        self, chains: Chains, scores: Singles, outer: Singles, inner: list[Singles], random: np.random.Generator
    ) -> None:
        pairs, sizes, values, indicators = self._pairs, self.scopes.sizes, chains.values, chains.indicators
        assert pairs is not None
        if self._joint:
            indicators[:] = pairs.encoded(values)
        for panel, within in zip(pairs.panels, inner, strict=True):
            rows, row = pairs.rows(panel), 0
            fields, own = outer[rows] @ indicators, indicators[rows]
            noise = iter(_logistic((sizes[panel.start : panel.stop].count(2), len(chains)), random))
            for variable in panel:
                end, tables = row + sizes[variable] - 1, self._own.get(variable)
                if end == row + 1 and tables is None:
                    own[row] = values[variable] = within[row] @ own + fields[row] > next(noise)
                elif end > row:
                    shape = (sizes[variable], len(chains))
                    totals = tables.conditional(scores, values) if tables else np.zeros(shape, np.float32)
                    totals[1:] += within[row:end] @ own + fields[row:end]
                    values[variable] = _drawn(totals, random)
                    own[row:end] = values[variable] == np.arange(1, len(totals), dtype=values.dtype)[:, None]
                row = end


def _logistic(shape: tuple[int, int], random: np.random.Generator) -> Singles:
    """Straight from the generator's bits, which is several times faster than its own method. Always finite."""
    bits = random.bit_generator.random_raw((math.prod(shape) + 1) // 2).view(np.int32)[: math.prod(shape)]
    odds = (bits & 0x7FFFFFFF | 1).astype(np.float32).reshape(shape)
    np.divide(np.float32(2**31), odds, out=odds)
    odds -= 1
    odds += np.float32(_LEAST_ODDS)
    return np.log(odds, out=odds)


def _drawn(totals: Singles, random: np.random.Generator) -> Values:
    """For each column, a row with a chance in proportion to the exponential of its entry."""
    if len(totals) == 2:
        return np.asarray(totals[1] - totals[0] > _logistic((1, totals.shape[1]), random)[0]).view(np.uint8)
    totals -= totals.max(axis=0)
    np.exp(totals, out=totals)
    for row in range(1, len(totals)):  # `cumsum` down the rows is slower
        totals[row] += totals[row - 1]
    thresholds = (1 - random.random(totals.shape[1], np.float32)) * totals[-1]
    return np.asarray((totals[:-1] < thresholds).sum(axis=0, dtype=np.min_scalar_type(len(totals))))
