"""One model's support and features, solved for many sets of targets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxent_cli.backends import enumeration
from maxent_cli.backends.enumeration.batch_answers import Member, Shared, Solved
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
from maxent_cli.solver import batch_settings
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.newton.batch import BatchNewton
from maxent_cli.solver.newton.batch_caps import CappedBatchNewton
from maxent_cli.solver.newton.batch_partition import distinct_rows, exclusive_runs
from maxent_cli.workflows.batches.copies import changed
from maxent_cli.workflows.batches.scopes import BatchQueries, BatchScope, Unbatchable
from maxent_cli.workflows.options import DEFAULT_TOLERANCE, Options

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
        self._newton = (CappedBatchNewton if model.ratio_limits else BatchNewton)(self._features, runs)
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

    def rehearse(self, constants: BatchScope) -> None:
        """Raises whatever the queries or the caps would."""
        figures = dict.fromkeys(_FIGURES, np.ones(1))
        self._answered(BatchQueries(constants, self._ask, figures))
        self._caps(constants)

    def _caps(self, constants: BatchScope) -> Floats:
        """The least and greatest ratio that are allowed, as the user counts ratios."""
        trees, absent = (self.model.ratio_limits or (None, None))[:2], (0.0, np.inf)
        caps = (
            constants.numbers(tree) if tree else np.full(constants.count, end)
            for tree, end in zip(trees, absent, strict=True)
        )
        return np.column_stack([*caps])

    def _unit_ratios(self, totals: Floats) -> Floats:
        """By problem, the ratio of an outcome whose p is its share of the prior."""
        prior_sum = np.exp(self.model.support.space.normalised_prior.log_sum)
        return totals / prior_sum if self.model.has_absolute_ratios else np.ones(len(totals))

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
            caps = self._caps(constants)
            claimed, verdicts, iterations = self._solved(stated, caps / self._unit_ratios(constants.totals)[:, None])
            count = stated.low.shape[1]
            achieved = verdicts.means[:, :count] * stated.units
            residuals = achieved - np.clip(achieved, stated.low, stated.high)
            misfits = np.where(stated.sigma > 0, residuals / stated.sigma, 0)
            figures = self._figures(verdicts, constants.totals, caps, misfits)
            asked = dict(zip(self._asked, verdicts.means.T[count:], strict=False))
            queries, is_answered = self._answered(BatchQueries(constants, asked.__getitem__, figures))
        is_done = verdicts.is_optimal & is_answered
        if isinstance(self.model.support, Grid):  # a flat answer may be a named family
            is_done &= verdicts.divergence > batch_settings.FLAT_DIVERGENCE
            is_done &= figures["ess"] < len(self._prior) * (1 - batch_settings.FLAT_DIVERGENCE)
        faces, face_of = distinct_rows(claimed.forced * is_done[:, None])
        directions = np.array([*map(self._verifier.faces.direction, faces)])[face_of]
        multipliers, sigma = np.where(directions, np.nan, claimed.multipliers + 0.0), stated.sigma.copy()
        sigma[sigma == 0] = np.nan
        signs = np.where(directions, np.sign(directions), np.nan)
        is_table = isinstance(self.model.support, Rows)
        is_boundary, has_total = (np.count_nonzero(directions, axis=1) > 0).tolist(), self.model.total is not None
        outcomes = len(self._possible) if (present := self.model.support.space.present) is None else int(present.sum())
        uniform, log_sum = Information(float(np.log(outcomes))), self.model.support.space.normalised_prior.log_sum
        numbers = np.column_stack([*figures.values(), verdicts.log_z + log_sum, constants.totals, *queries.values()])
        is_exact = (stated.low == stated.high) & (stated.sigma == 0)
        binding = is_exact | (claimed.multipliers != 0) & (stated.sigma == 0)
        patterns, at_caps = np.hstack([claimed.forced, binding]).astype(np.int8), verdicts.at_caps.astype(int).tolist()
        solved, notes = Solved(self._shared, claimed, directions), dict[bytes, tuple[Diagnostic, ...]]()
        for at in np.flatnonzero(is_done).tolist():
            entropy, kl, ess, least, greatest, _, log_z, total, *values = numbers[at].tolist()
            total = total if has_total else None
            answer = Member(solved, at, total, stated.units[at])
            if (pattern := patterns[at].tobytes()) not in notes:  # they depend on nothing else
                notes[pattern] = self._notes(answer, binding[at])
            table = changed(
                self._table, multipliers=multipliers[at], infinite_signs=signs[at],
                low=stated.low[at], high=stated.high[at], sigma=sigma[at],
                achieved=achieved[at], residual=residuals[at],
            )  # fmt: skip
            yield at, finish(
                at, status="solved", boundary=is_boundary[at], entropy=Entropy(entropy, "shannon", uniform),
                kl=Information(kl), log_z=None if is_boundary[at] else log_z, total=total, constraints=table,
                queries=dict(zip(queries, map(Query, values), strict=True)),
                weights=Weights(ess, least, greatest, outcomes, *at_caps[at]), expect=self._expect,
                diagnostics=notes[pattern],
                solver=SolverRun("newton", int(iterations[at]), enumeration.NAME),
                is_of_table=is_table, source=answer,
            )  # fmt: skip

    def _solved(self, stated: Stated, limits: Floats) -> tuple[Claimed, Verdicts, Indices]:
        """`limits` are of p ÷ the normalised prior."""
        low, high, sigma = (values / stated.units for values in stated[:3])
        newton, is_sound, caps = self._newton, stated.is_sound, None
        if isinstance(newton, CappedBatchNewton):
            # The weights' sum is one of the targets here, and may not be loosened with the others.
            run, alpha = newton.solve_within(
                self._prior, low, high, sigma, min(self._tolerance, DEFAULT_TOLERANCE), limits
            )
            is_sound &= (limits[:, 0] >= 0) & (limits[:, 0] < 1) & (limits[:, 1] > 1)
            caps = np.column_stack([limits, alpha])
        else:
            run = newton.solve(self._prior, low, high, sigma, self._tolerance)
        claimed = Claimed(low, high, sigma, run.multipliers, run.forced, caps)
        verdicts = self._verifier.verdicts(claimed, self._tolerance)
        return claimed, verdicts._replace(is_optimal=verdicts.is_optimal & run.converged & is_sound), run.iterations

    def _figures(self, verdicts: Verdicts, totals: Floats, caps: Floats, misfits: Floats) -> dict[str, Floats]:
        scale = self._unit_ratios(totals)
        return {
            "entropy": np.maximum(-verdicts.divergence - verdicts.means[:, -1], 0),
            "kl": verdicts.divergence,
            "ess": 1 / verdicts.sum_of_squares,
            "min_ratio": np.maximum(verdicts.least_ratio * scale, caps[:, 0]),
            "max_ratio": np.minimum(verdicts.greatest_ratio * scale, caps[:, 1]),
            "chi2": np.square(misfits).sum(axis=1),
        }

    @np.errstate(all="ignore")
    def _notes(self, answer: Member, binding: Mask) -> tuple[Diagnostic, ...]:
        add_notes(answer.for_notes(binding), findings := Findings())
        return in_reading_order((*self.model.notes, *map(self.of_any_zone, findings)))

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
        and 0 < len(constraints) <= batch_settings.MOST_COLUMNS
        and support.space.size * len(constraints) <= batch_settings.MOST_FEATURE_VALUES
        and all(claim.moment is None and claim.divisor is None for claim, *_ in constraints.claims())
    )
    if not is_plain:
        raise Unbatchable
