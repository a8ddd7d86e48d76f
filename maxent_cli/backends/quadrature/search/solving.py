"""The search for a rule on which the answer holds: seed, fit, check on a finer rule, widen if need be."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.enumeration.conflicts import starved_rows, unreachable_rows
from maxent_cli.backends.enumeration.feasibility.certificates import refutes
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure, LinearProgram
from maxent_cli.backends.enumeration.feasibility.reach import Reach
from maxent_cli.backends.enumeration.fitting import Fit, Infeasible, fit
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.backends.enumeration.verifier import violations
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.integration.tally import Divergent, Unresolved
from maxent_cli.backends.quadrature.search import verdicts
from maxent_cli.backends.quadrature.search.impossible import counterexamples, has_volume, is_refuted_on_finer_rules
from maxent_cli.backends.quadrature.search.ranges import EndlessExplainer
from maxent_cli.backends.quadrature.search.refining import Trial
from maxent_cli.backends.quadrature.search.tails import demands_of
from maxent_cli.backends.quadrature.search.terrain import Terrain
from maxent_cli.diagnostics import ProblemError, invalid
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.trace import Trace

_WIDTHS = (16.0, 64.0, 256.0, 4096.0, 1e5, 1e7, 1e10, 1e14, 1e20, 1e40, 1e80, 1e160)
_MOST_UNSETTLED = 3
_MOST_REFINEMENTS = 14
_ORDERS = (23, 20)


def solve_endless(model: Model, request: Request) -> Answer | Failure:
    outcome = _search(model, request).run()
    if isinstance(outcome, Failure):
        return outcome
    request.trace.phase("checked on a finer rule")
    outcome.close(request.trace)
    return outcome.answer()


def check_endless(model: Model, request: Request) -> Failure | None:
    return _search(model, request).check_bounds()


def _search(model: Model, request: Request) -> "_Search":
    every = np.ones(len(model.constraints.row_of_column), bool)
    return _Search(Terrain.plain(model), request.tolerance, every, request.trace)


def _proofs(program: Program, known: tuple[Floats, ...], tolerance: float) -> Iterator[tuple[Floats, ...]]:
    """Newton's direction may hold only in the window. A linear program's cancels like terms exactly."""
    yield again.directions if isinstance(again := fit(program, tolerance), Infeasible) else known
    with suppress(LinearFailure):
        if (vertex := LinearProgram(program).clash()) is not None and refutes(program, vertex):
            yield (vertex,)


class _Search:
    def __init__(self, terrain: Terrain, tolerance: float, active: Mask, trace: Trace) -> None:
        """Columns that are not `active` are left out, with multipliers of 0."""
        self._terrain, self._model, self._tolerance, self._active = terrain, terrain.model, tolerance, active
        self._trace = trace
        self._iterations = self._unsettled = 0
        self._tried_without: set[bytes] = set()
        self._crowding: tuple[float, float] | None = None

    def _survey(self) -> None:
        self._terrain = self._terrain.surveyed()
        if (limits := self._model.ratio_limits) and self._terrain.log_prior_sum == math.inf:
            hint = "bound the domain, or give a prior that falls off"
            raise invalid("unsupported", "`weight_ratio` needs a prior with a finite sum", limits.position, hint)

    def check_bounds(self) -> Failure | None:
        self._survey()
        nodes = self._terrain.seed(_WIDTHS[3])
        if (layout := self._lay_out(nodes)) is None or not len(unreachable_rows(self._model, layout)):
            return None
        return self._refutation(nodes, layout, (Reach.of(layout.program).first_beyond(layout.program),))

    def run(self) -> Trial | Failure:
        if self._terrain.continuum.is_bounded and isinstance(first := self._attempt(2.0, is_first_look=True), Trial):
            return first
        self._survey()
        return self._widen()

    def _widen(self) -> Trial | Failure:
        for width in _WIDTHS[: None if len(self._terrain.frames) == 1 else 8]:
            if found := self._attempt(width):
                return found
            if self._unsettled >= _MOST_UNSETTLED:  # a wider window only makes the same fit harder
                break
        if not self._terrain.continuum.space(self._terrain.seed(_WIDTHS[5])).region.movable.any():
            raise self._terrain.nothing_there()
        return verdicts.not_converged(self._model, self._iterations)

    def _lay_out(self, nodes: Nodes) -> Layout | None:
        """None if these nodes have no room for the total, though the whole domain may."""
        try:
            layout = self._terrain.lay_out(nodes)
        except ProblemError as error:
            if error.diagnostics[0].code == "empty-support" or (
                error.status == "infeasible" and self._terrain.may_hold_the_total
            ):
                return None
            raise
        return replace(layout, program=layout.program.with_targets(layout.program.targets.only(self._active)))

    def _attempt(self, width: float, *, is_first_look: bool = False) -> Trial | Failure | None:
        """None if a wider window, or one with more centres, should be tried."""
        nodes = self._terrain.seed(width)
        layout, start = self._lay_out(nodes), None
        for round_ in range(_MOST_REFINEMENTS):
            if layout is None:
                return None
            self._trace.phase(f"{'refined to' if round_ else 'a rule of'} {len(nodes):,} nodes")
            tolerance = max(self._tolerance / 10, min(self._tolerance, 1e-13))
            outcome = fit(layout.program, tolerance, start, trace=self._trace)
            if isinstance(outcome, Infeasible):
                return None if is_first_look else self._refutation(nodes, layout, outcome.directions)
            self._iterations += outcome.iterations
            if not isinstance(outcome, Fit):
                if not is_first_look:
                    self._unsettled += 1
                    self._terrain = self._terrain.with_centres(nodes.take(np.argsort(-outcome.p)[:4]))
                return None
            trial = Trial(self._terrain, nodes, layout, replace(outcome, iterations=self._iterations))
            if outcome.directions and (verdict := self._judge_face(trial)) is not True:
                return None if is_first_look or verdict is False else verdict
            try:
                nodes = trial.finer_nodes(self._active, width, _ORDERS[round_ % 2], self._tolerance)
            except (Divergent, Unresolved):
                return None if is_first_look else self._judge_tails(trial, width)
            layout, start = self._lay_out(nodes), outcome.multipliers
            if layout and (checked := trial.moved_to(nodes, layout)).holds(self._tolerance):
                return checked
        return None if is_first_look else self._judge_tails(trial, width)

    def _holds_everywhere(self, nodes: Nodes, layout: Layout, directions: tuple[Floats, ...]) -> bool:
        """What no distribution on these nodes can do, one between or beyond them might. If so, look there next."""
        if len(missed := counterexamples(self._terrain, nodes, layout, directions)):
            self._terrain = self._terrain.with_centres_near(missed)
        return not len(missed)

    def _refutation(self, nodes: Nodes, layout: Layout, directions: tuple[Floats, ...]) -> Failure | None:
        explainer = EndlessExplainer(self._model, layout, nodes)
        if layout.program.region.lower is not None:
            if not is_refuted_on_finer_rules(self._terrain, directions):
                return None
            return verdicts.infeasible(self._model, explainer, explainer.minimal_rows(directions))
        rows = explainer.minimal_rows(directions)
        narrowed = layout.program.with_targets(layout.program.targets.only(rows[self._model.constraints.row_of_column]))
        proofs = _proofs(narrowed, directions, self._tolerance)
        is_proven = any(self._holds_everywhere(nodes, layout, proof) for proof in proofs)
        return verdicts.infeasible(self._model, explainer, rows) if is_proven else None

    def _judge_face(self, trial: Trial) -> Failure | bool:
        """True if the face is real and has volume; False if it only reflects these nodes."""
        nodes, layout, found, constraints = trial.nodes, trial.layout, trial.fit, self._model.constraints
        if layout.program.region.lower is not None:
            return True
        if not self._holds_everywhere(nodes, layout, found.directions):
            return False
        explainer = EndlessExplainer(self._model, layout, nodes)
        if not has_volume(self._terrain, nodes.take(found.movable), trial.exponent):
            rows = np.isin(np.arange(len(constraints)), constraints.row_of_column[found.infinite])
            return verdicts.infeasible(self._model, explainer, constraints.with_needs(rows))
        if len(starved := starved_rows(self._model, layout, found.movable)):
            return verdicts.infeasible(self._model, explainer, explainer.minimal_rows(found.directions, starved))
        return True

    def _judge_tails(self, trial: Trial, width: float) -> Trial | Failure | None:
        """The constraints can hold, but this fit does not fall off beyond the window. Can any?"""
        if self._model.ratio_limits:
            return None
        targets, multipliers = trial.layout.program.targets, trial.fit.multipliers
        demands = demands_of(trial.exponent, self._terrain.frames, targets, int(trial.nodes.row[trial.fit.p.argmax()]))
        if demands.escape:
            return verdicts.unbounded(self._model, demands.escape)
        if self._model.statistics == "bose-einstein" and (condensed := self._condensation(trial, width)):
            return condensed
        must_vanish = demands.zero & self._active
        wrong_sign = ((multipliers > 0) & (demands.greatest == 0)) | ((multipliers < 0) & (demands.least == 0))
        dropped = must_vanish if must_vanish.any() else wrong_sign
        if not dropped.any() or dropped.tobytes() in self._tried_without:
            return None
        self._tried_without.add(dropped.tobytes())
        without = _Search(self._terrain, self._tolerance, self._active & ~dropped, self._trace)._widen()
        if isinstance(without, Failure):
            return without if without.status == "no_maximum" and must_vanish.any() else None
        return self._judge_without(without, dropped, np.where(must_vanish, 0, np.sign(multipliers)), width)

    def _judge_without(self, without: Trial, dropped: Mask, wishes: Floats, width: float) -> Trial | Failure | None:
        """A maximum has to be this answer if it leaves each dropped moment short, on the side that λ cannot push to."""
        try:
            nodes = without.finer_nodes(self._active, width, _ORDERS[0], self._tolerance)
        except (Divergent, Unresolved):
            return None if wishes[dropped].any() else verdicts.not_attained(self._model, dropped, None)
        if (layout := self._lay_out(nodes)) is None:
            return None
        if (checked := without.moved_to(nodes, layout)).holds(self._tolerance):
            return checked
        program, p = layout.program, checked.fit.p
        moments = program.features.moments(p)
        shortfall = program.targets.effective(checked.fit.multipliers, moments) - moments
        is_missed = dropped & (violations(program, checked.fit.multipliers, p, self._tolerance) > 10)
        if not is_missed.any() or (wishes * shortfall < 0)[is_missed].any():
            return None
        return verdicts.not_attained(self._model, is_missed, checked)

    def _condensation(self, trial: Trial, width: float) -> Failure | None:
        """Bosons that the continuum cannot hold pile on the lowest nodes, in the same share however low those are."""
        p = trial.fit.p
        log_filling = np.log(p * (self._model.total or 1)) - trial.layout.space.log_prior
        fullest = np.nanmax(log_filling)
        is_lowest = log_filling >= fullest - 1e-6
        before, self._crowding = self._crowding, (float(p[is_lowest].sum()), float(p[~is_lowest].sum()))
        is_steady = before is not None and np.allclose(before, self._crowding, rtol=3e-3, atol=0)
        is_crowded = width >= _WIDTHS[3] and fullest > math.log(width)
        return verdicts.condensed(self._model, self._crowding[0]) if is_steady and is_crowded else None
