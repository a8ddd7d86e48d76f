"""One model's support and features, solved for many sets of targets."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxent_cli.backends import enumeration
from maxent_cli.backends.enumeration.batch_answers import Member, Shared
from maxent_cli.backends.enumeration.batch_verifier import BatchVerifier, Claimed, Verdicts
from maxent_cli.backends.figures import Entropy, Information, Weights
from maxent_cli.diagnostics import Diagnostic, Findings, Position, in_reading_order
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.dense import dense_features
from maxent_cli.model.evaluation.judging import finite_numbers
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Grid, Rows
from maxent_cli.problem.nodes import Text
from maxent_cli.problem.validation import ProblemFile
from maxent_cli.results.achieved import stated_table
from maxent_cli.results.notes import add_notes
from maxent_cli.results.solution import Expectation, Query, Solution, SolverRun
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.newton.batch import BatchNewton
from maxent_cli.solver.newton.batch_partition import exclusive_runs
from maxent_cli.workflows.batches.copies import changed
from maxent_cli.workflows.batches.scopes import BatchQueries, BatchScope, Unbatchable
from maxent_cli.workflows.options import Options

# A file with any other key is solved one problem at a time.
_PLAIN_KEYS = {
    "title", "params", "support", "each", "where", "prior", "features", "constraints", "queries", "total", "integer",
    "expect", "weight_ratio",
}  # fmt: skip
_PLAIN_OPTIONS = (
    "params", "support", "data", "sweep", "tolerance", "seed", "expand", "wanting_one_answer",
    "needing_all_rows", "memory", "cluster", "needs_outcomes", "writing_outcomes",
)  # fmt: skip
_FIGURES = ("entropy", "kl", "ess", "min_ratio", "max_ratio", "chi2")


def may_be_batched(file: ProblemFile, options: Options) -> bool:
    """Whether nothing is asked for that only a single solve gives."""
    plain = Options(**{name: getattr(options, name) for name in _PLAIN_OPTIONS})
    return (
        file.document.keys() <= _PLAIN_KEYS
        and not file.problem.is_total_free
        and plain == options
        and not isinstance(file.problem.expect, Text)
    )


class Stated(NamedTuple):
    """Problems × constraints, in the statements' own units, of which a mean of 1 has `units`."""

    low: Floats
    high: Floats
    sigma: Floats
    units: Floats

    @staticmethod
    def like(model: Model, count: int) -> "Stated":
        return Stated(*(np.tile(row, (count, 1)) for row in (*model.constraints.stated(), model.constraints.units)))

    @property
    def is_sound(self) -> Mask:
        """Any other problem has an error to be told."""
        has_room = (self.low <= self.high) & (self.low < np.inf) & (self.high > -np.inf)
        return np.asarray((has_room & np.isfinite(self.sigma) & (self.sigma >= 0) & (self.units > 0)).all(axis=1))


class Batch:
    """Raises `Unbatchable`, or a `ProblemError`, for a model that it cannot take."""

    def __init__(self, model: Model, options: Options) -> None:
        _require_plain(model)
        self.model, self._tolerance = model, options.tolerance
        space = model.support.space
        self._possible = space.region.movable
        self._prior = space.normalised_prior.p[self._possible]
        self._features = dense_features(model.constraints, space)[self._possible]
        runs = exclusive_runs(self._features)
        self._newton = BatchNewton(self._features, runs)
        table = stated_table(model.constraints)
        self._table = replace(table, names=list(table.names), labels=list(table.labels or ()) or None)
        # The features whose means the queries ask for.
        self._asked: dict[Node, Floats] = {}
        self.rehearse(BatchScope(model.names, lambda _: None, 1, None))
        others = np.column_stack([*self._asked.values(), np.log(self._prior)])
        self._verifier = BatchVerifier(self._features, self._prior, others, runs)
        self._expect = tuple(Expectation(name, True, own.span.position) for name, own in model.expectations)
        self._shared, self.size = (
            Shared(replace(model, ratio_limits=None), self._features, self._verifier),
            self._features.size,
        )
        self._notes: dict[bytes, tuple[Diagnostic, ...]] = {}

    def rehearse(self, constants: BatchScope) -> None:
        """Raises whatever the queries or the caps would."""
        figures = dict.fromkeys(_FIGURES, np.ones(1))
        self._answered(BatchQueries(constants, self._ask, figures))
        self._are_within_caps(constants, figures)

    def _are_within_caps(self, constants: BatchScope, figures: Mapping[str, Floats]) -> Mask:
        """An answer that keeps its caps without being made to is optimal under them too."""
        least, greatest, _ = self.model.ratio_limits or (None, None, None)
        low, high = constants.numbers(least) if least else 0, constants.numbers(greatest) if greatest else np.inf
        return np.asarray((low >= 0) & (low <= figures["min_ratio"]) & (figures["max_ratio"] < high))

    def _answered(self, scope: BatchQueries) -> tuple[dict[str, Floats], Mask]:
        """The queries, and the problems in which they all have values and nothing that is expected is in doubt."""
        queries = scope.answers(self.model.queries)
        checks = [*map(np.isfinite, queries.values()), *(scope.surely_hold(own) for _, own in self.model.expectations)]
        return queries, np.asarray(np.all(checks, axis=0))

    def _ask(self, tree: Node) -> Floats:
        space = self.model.support.space
        self._asked[tree] = space.points.flat(finite_numbers(tree, space.scope, self._possible))[self._possible]
        return np.ones(1)

    def solutions(
        self, stated: Stated, constants: BatchScope, finish: Callable[..., Solution]
    ) -> Iterator[tuple[int, Solution]]:
        """Those that it could solve and verify, by number. `finish` takes that number and a solution's fields."""
        with np.errstate(all="ignore"):
            claimed, verdicts, iterations = self._solved(stated)
            count = stated.low.shape[1]
            achieved = verdicts.means[:, :count] * stated.units
            residuals = achieved - np.clip(achieved, stated.low, stated.high)
            figures = self._figures(verdicts, constants.totals, np.where(stated.sigma > 0, residuals / stated.sigma, 0))
            asked = dict(zip(self._asked, verdicts.means.T[count:], strict=False))
            queries, is_answered = self._answered(BatchQueries(constants, asked.__getitem__, figures))
            is_uncapped = self._are_within_caps(constants, figures)
        is_done = verdicts.is_optimal & is_answered & is_uncapped
        if isinstance(self.model.support, Grid):  # a flat answer may be a named family
            is_done &= verdicts.divergence > settings.BATCH_FLAT_DIVERGENCE
            is_done &= figures["ess"] < len(self._prior) * (1 - settings.BATCH_FLAT_DIVERGENCE)
        directions = self._verifier.directions(claimed.forced)
        multipliers, sigma = np.where(directions, np.nan, claimed.multipliers + 0.0), stated.sigma.copy()
        sigma[sigma == 0] = np.nan
        signs = np.where(directions, np.sign(directions), np.nan)
        is_table = isinstance(self.model.support, Rows)
        is_boundary, has_total = (np.count_nonzero(directions, axis=1) > 0).tolist(), self.model.total is not None
        outcomes = len(self._possible) if (present := self.model.support.space.present) is None else int(present.sum())
        uniform, log_sum = Information(float(np.log(outcomes))), self.model.support.space.normalised_prior.log_sum
        numbers = np.column_stack([*figures.values(), verdicts.log_z + log_sum, constants.totals, *queries.values()])
        is_exact = (stated.low == stated.high) & (stated.sigma == 0)
        patterns = (directions + 3 * (is_exact | (claimed.multipliers != 0) & (stated.sigma == 0))).astype(np.int8)
        for at in np.flatnonzero(is_done).tolist():
            entropy, kl, ess, least, greatest, _, log_z, total, *values = numbers[at].tolist()
            total = total if has_total else None
            answer = Member(self._shared, claimed, at, total, stated.units[at])
            table = changed(
                self._table, multipliers=multipliers[at], infinite_signs=signs[at],
                low=stated.low[at], high=stated.high[at], sigma=sigma[at],
                achieved=achieved[at], residual=residuals[at], spread=answer.spread,
                before=answer.before if is_table else None,
            )  # fmt: skip
            yield at, finish(
                at, status="solved", boundary=is_boundary[at], entropy=Entropy(entropy, "shannon", uniform),
                kl=Information(kl), log_z=None if is_boundary[at] else log_z, total=total, constraints=table,
                queries=dict(zip(queries, map(Query, values), strict=True)),
                weights=Weights(ess, least, greatest, outcomes), expect=self._expect,
                diagnostics=self._notes_for(patterns[at], answer),
                solver=SolverRun("newton", int(iterations[at]), enumeration.NAME),
                tabulate=answer.distribution, quantiles=dict, draws=answer.samples,
            )  # fmt: skip

    def _solved(self, stated: Stated) -> tuple[Claimed, Verdicts, Indices]:
        low, high, sigma = (values / stated.units for values in stated[:3])
        run = self._newton.solve(self._prior, low, high, sigma, self._tolerance)
        claimed = Claimed(low, high, sigma, run.multipliers, run.forced)
        verdicts = self._verifier.verdicts(claimed, self._tolerance)
        return (
            claimed,
            verdicts._replace(is_optimal=verdicts.is_optimal & run.converged & stated.is_sound),
            run.iterations,
        )

    def _figures(self, verdicts: Verdicts, totals: Floats, misfits: Floats) -> dict[str, Floats]:
        model, space = self.model, self.model.support.space
        # The ratio of an outcome whose p is its share of the prior.
        is_stated = model.total_position and model.binding.file.problem.prior
        scale = totals / np.exp(space.normalised_prior.log_sum) if is_stated else 1
        return {
            "entropy": np.maximum(-verdicts.divergence - verdicts.means[:, -1], 0),
            "kl": verdicts.divergence,
            "ess": 1 / verdicts.sum_of_squares,
            "min_ratio": verdicts.least_ratio * scale,
            "max_ratio": verdicts.greatest_ratio * scale,
            "chi2": np.square(misfits).sum(axis=1),
        }

    def _notes_for(self, pattern: Indices, answer: Member) -> tuple[Diagnostic, ...]:
        """They depend only on which multipliers are infinite, and which constraints bind."""
        if (key := pattern.tobytes()) not in self._notes:
            add_notes(answer.for_notes(pattern > 1), findings := Findings())
            self._notes[key] = in_reading_order((*self.model.notes, *map(self.of_any_zone, findings)))
        return self._notes[key]

    def of_any_zone(self, note: Diagnostic) -> Diagnostic:
        """A line of a table of targets belongs to the one zone that the model was made for."""
        at = note.position
        is_in_table = at and at.file != self.model.binding.file.document.position.file
        return replace(note, position=Position(at.file)) if at and is_in_table else note


def _require_plain(model: Model) -> None:
    constraints, support = model.constraints, model.support
    is_plain = (
        ((isinstance(support, Rows) and support.is_listed) or (isinstance(support, Grid) and model.data is None))
        and not model.balances
        and 0 < len(constraints) <= settings.BATCH_MOST_COLUMNS
        and support.space.size * len(constraints) <= settings.BATCH_MOST_FEATURE_VALUES
        and all(claim.moment is None and claim.divisor is None for claim, *_ in constraints.claims())
    )
    if not is_plain:
        raise Unbatchable
