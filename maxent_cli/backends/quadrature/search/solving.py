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
from maxent_cli.backends.enumeration.feasibility.moment_ranges import MomentRanges
from maxent_cli.backends.enumeration.fitting import Infeasible, Undecided, fit
from maxent_cli.backends.enumeration.last_digits import fit_as_typed
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.backends.enumeration.verifier import violations
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.estimates import Divergent, Unresolved
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.search import verdicts
from maxent_cli.backends.quadrature.search.certificates import counterexamples, has_volume, is_refuted_on_finer_rules
from maxent_cli.backends.quadrature.search.mesh import Mesh
from maxent_cli.backends.quadrature.search.ranges import EndlessExplainer
from maxent_cli.backends.quadrature.search.refining import RuleFit
from maxent_cli.backends.quadrature.search.tails import multiplier_limits
from maxent_cli.backends.quadrature.search.tempering import tempered_start
from maxent_cli.diagnostics import ProblemError, invalid
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.trace import Trace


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
    return _Search(Mesh.plain(model), request.tolerance, every, request.trace)


def _proofs(program: Program, known: tuple[Floats, ...], tolerance: float) -> Iterator[tuple[Floats, ...]]:
    """Newton's direction may hold only in the window. A linear program's cancels like terms exactly."""
    yield again.directions if isinstance(again := fit(program, tolerance), Infeasible) else known
    with suppress(LinearFailure):
        if (vertex := LinearProgram(program).clash()) is not None and refutes(program, vertex):
            yield (vertex,)


class _Search:
    def __init__(self, mesh: Mesh, tolerance: float, active: Mask, trace: Trace) -> None:
        """Columns that are not `active` are left out, with multipliers of 0."""
        self._mesh, self._model, self._tolerance, self._active = mesh, mesh.model, tolerance, active
        self._trace = trace
        self._iterations = self._undecided = 0
        self._tried_without: set[bytes] = set()
        self._crowding: tuple[float, float] | None = None

    def _locate(self) -> None:
        self._mesh = self._mesh.located()
        if (limits := self._model.ratio_limits) and self._mesh.log_prior_sum == math.inf:
            hint = "bound the domain, or give a prior that falls off"
            raise invalid("unsupported", "`weight_ratio` needs a prior with a finite sum", limits.position, hint)

    def check_bounds(self) -> Failure | None:
        self._locate()
        nodes = self._mesh.seed(settings.TELLING_WIDTH)
        if (layout := self._lay_out(nodes)) is None or not len(unreachable_rows(self._model, layout)):
            return None
        return self._refutation(nodes, layout, (MomentRanges.of(layout.program).first_beyond(layout.program),))

    def run(self) -> RuleFit | Failure:
        if self._mesh.continuum.is_bounded:
            first = self._attempt(settings.FIRST_LOOK_WIDTH, is_first_look=True)
            if isinstance(first, RuleFit):
                return first
        self._locate()
        return self._widen()

    def _widen(self) -> RuleFit | Failure:
        for width in settings.WIDTHS[: None if len(self._mesh.windows) == 1 else settings.WIDTHS_FOR_SEVERAL_AXES]:
            if found := self._attempt(width):
                return found
            if self._undecided >= settings.MOST_UNDECIDED:
                break
        if not self._mesh.continuum.space(self._mesh.seed(width)).region.movable.any():
            raise self._mesh.nothing_there()
        return verdicts.not_converged(self._model, self._iterations, self._mesh.log_prior_size)

    def _lay_out(self, nodes: Nodes) -> Layout | None:
        """None if these nodes have no room for the total, though the whole domain may."""
        try:
            layout = self._mesh.lay_out(nodes)
        except ProblemError as error:
            if error.diagnostics[0].code == "empty-support" or (
                error.status == "infeasible" and self._mesh.may_hold_the_total
            ):
                return None
            raise
        return replace(layout, program=layout.program.with_targets(layout.program.targets.only(self._active)))

    def _attempt(self, width: float, *, is_first_look: bool = False) -> RuleFit | Failure | None:
        """None if a wider window, or one with more centres, should be tried."""
        nodes = self._mesh.seed(width)
        layout, start = self._lay_out(nodes), None
        finest = min(self._tolerance, settings.FINEST_FIT_TOLERANCE)
        aim = tolerance = max(settings.FIT_TOLERANCE_SHARE * self._tolerance, finest)
        if layout and not is_first_look and self._mesh.log_prior_size > settings.LARGEST_LOG_PRIOR:
            try:
                start, steps = tempered_start(layout, self._mesh.log_prior_size, self._trace)
            except Unresolved:
                self._undecided += 1
                return None
            aim, self._iterations = settings.MOST_NOISE, self._iterations + steps
        for round_ in range(settings.MOST_REFINEMENTS):
            if layout is None:
                return None
            self._trace.phase(
                f"{'missed on a finer rule: refitting on' if round_ else 'a rule of'} {len(nodes):,} nodes"
            )
            outcome = fit_as_typed(layout, aim, start, None, self._trace)
            if isinstance(outcome, Infeasible):
                return None if is_first_look else self._refutation(nodes, layout, outcome.directions)
            self._iterations += outcome.iterations
            if isinstance(outcome, Undecided):
                if not is_first_look:
                    self._undecided += 1
                    self._mesh = self._mesh.with_centres(nodes.take(np.argsort(-outcome.p)[: settings.NEW_CENTRES]))
                return None
            fitted = RuleFit(self._mesh, nodes, layout, replace(outcome, iterations=self._iterations))
            if fitted.fit.directions and (verdict := self._judge_face(fitted)) is not True:
                return None if is_first_look or verdict is False else verdict
            try:
                nodes = fitted.finer_nodes(self._active, width, settings.CHECKING_ORDERS[round_ % 2], self._tolerance)
            except (Divergent, Unresolved):
                break
            if layout := self._lay_out(nodes):
                if (checked := fitted.moved_to(nodes, layout)).holds(self._tolerance):
                    return checked
                start, aim = outcome.multipliers, checked.attainable(tolerance)
        return None if is_first_look else self._judge_tails(fitted, width)

    def _holds_everywhere(self, nodes: Nodes, layout: Layout, directions: tuple[Floats, ...]) -> bool:
        """What no distribution on these nodes can do, one between or beyond them might. If so, look there next."""
        if len(missed := counterexamples(self._mesh, nodes, layout, directions)):
            self._mesh = self._mesh.with_centres_near(missed)
        return not len(missed)

    def _refutation(self, nodes: Nodes, layout: Layout, directions: tuple[Floats, ...]) -> Failure | None:
        explainer = EndlessExplainer(self._model, layout, nodes)
        if layout.program.region.lower is not None:
            if not is_refuted_on_finer_rules(self._mesh, directions):
                return None
            return verdicts.infeasible(self._model, explainer, explainer.minimal_rows(directions))
        rows = explainer.minimal_rows(directions)
        narrowed = layout.program.with_targets(layout.program.targets.only(rows[self._model.constraints.row_of_column]))
        proofs = _proofs(narrowed, directions, self._tolerance)
        is_proven = any(self._holds_everywhere(nodes, layout, proof) for proof in proofs)
        return verdicts.infeasible(self._model, explainer, rows) if is_proven else None

    def _judge_face(self, fitted: RuleFit) -> Failure | bool:
        """True if the face is real and has volume; False if it only reflects these nodes."""
        nodes, layout, found, constraints = fitted.nodes, fitted.layout, fitted.fit, self._model.constraints
        if layout.program.region.lower is not None:
            return True
        if not self._holds_everywhere(nodes, layout, found.directions):
            return False
        explainer = EndlessExplainer(self._model, layout, nodes)
        if not has_volume(self._mesh, nodes.take(found.movable), fitted.exponent):
            rows = np.isin(np.arange(len(constraints)), constraints.row_of_column[found.infinite])
            return verdicts.infeasible(self._model, explainer, constraints.with_needs(rows))
        if len(starved := starved_rows(self._model, layout, found.movable)):
            return verdicts.infeasible(self._model, explainer, explainer.minimal_rows(found.directions, starved))
        return True

    def _judge_tails(self, fitted: RuleFit, width: float) -> RuleFit | Failure | None:
        """The constraints can hold, but this fit does not fall off beyond the window. Can any?"""
        if self._model.ratio_limits:
            return None
        targets, multipliers = fitted.layout.program.targets, fitted.fit.multipliers
        limits = multiplier_limits(
            fitted.exponent, self._mesh.windows, targets, int(fitted.nodes.row[fitted.fit.p.argmax()])
        )
        if limits.escape:
            return verdicts.unbounded(self._model, limits.escape)
        if self._model.statistics == "bose-einstein" and (condensed := self._condensation(fitted, width)):
            return condensed
        must_vanish = limits.zero & self._active
        wrong_sign = ((multipliers > 0) & (limits.greatest == 0)) | ((multipliers < 0) & (limits.least == 0))
        dropped = must_vanish if must_vanish.any() else wrong_sign
        if not dropped.any() or dropped.tobytes() in self._tried_without:
            return None
        self._tried_without.add(dropped.tobytes())
        without = _Search(self._mesh, self._tolerance, self._active & ~dropped, self._trace)._widen()
        if isinstance(without, Failure):
            return without if without.status == "no_maximum" and must_vanish.any() else None
        return self._judge_without(without, dropped, np.where(must_vanish, 0, np.sign(multipliers)), width)

    def _judge_without(self, without: RuleFit, dropped: Mask, signs: Floats, width: float) -> RuleFit | Failure | None:
        """A maximum has to be this answer if it leaves each dropped moment short, on the side that λ cannot push to."""
        try:
            nodes = without.finer_nodes(self._active, width, settings.CHECKING_ORDERS[0], self._tolerance)
        except (Divergent, Unresolved):
            return None if signs[dropped].any() else verdicts.not_attained(self._model, dropped, None)
        if (layout := self._lay_out(nodes)) is None:
            return None
        if (checked := without.moved_to(nodes, layout)).holds(self._tolerance):
            return checked
        program, p = layout.program, checked.fit.p
        moments = program.features.moments(p)
        shortfall = program.targets.effective(checked.fit.multipliers, moments) - moments
        is_missed = dropped & (violations(program, checked.fit.multipliers, p, self._tolerance) > settings.CLEAR_MISS)
        if not is_missed.any() or (signs * shortfall < 0)[is_missed].any():
            return None
        return verdicts.not_attained(self._model, is_missed, checked)

    def _condensation(self, fitted: RuleFit, width: float) -> Failure | None:
        """Bosons that the continuum cannot hold pile on the lowest nodes, in the same share however low those are."""
        p = fitted.fit.p
        log_filling = np.log(p * (self._model.total or 1)) - fitted.layout.space.log_prior
        fullest = np.nanmax(log_filling)
        is_lowest = log_filling >= fullest - settings.GROUND_STATE_SPREAD
        before, self._crowding = self._crowding, (float(p[is_lowest].sum()), float(p[~is_lowest].sum()))
        is_steady = before is not None and np.allclose(before, self._crowding, rtol=settings.STEADY_CONDENSATE, atol=0)
        is_crowded = width >= settings.TELLING_WIDTH and fullest > math.log(width)
        return verdicts.condensed(self._model, self._crowding[0]) if is_steady and is_crowded else None
