"""Fitting rows that do not collapse: on the working set first, and from there by Newton's method on the stream."""

from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Answer, Failure, Optimum
from maxent_cli.backends.backend import Request
from maxent_cli.backends.enumeration.conflicts import starved_rows
from maxent_cli.backends.enumeration.feasibility.certificates import on_faces, refutes
from maxent_cli.backends.enumeration.feasibility.moment_ranges import MomentRanges
from maxent_cli.backends.enumeration.fitting import Fit, Infeasible, fit
from maxent_cli.backends.enumeration.solving import infeasible
from maxent_cli.backends.enumeration.streamed import settings
from maxent_cli.backends.enumeration.streamed.answer import StreamedAnswer
from maxent_cli.backends.enumeration.streamed.conflicts import OnlyInTheSample, StreamExplainer, shortfall
from maxent_cli.backends.enumeration.streamed.formula import Fitted
from maxent_cli.backends.enumeration.streamed.oracle import StreamOracle, StreamPoint, WithoutTheSum, with_the_sum
from maxent_cli.backends.enumeration.streamed.verifier import Audit
from maxent_cli.backends.enumeration.streamed.working_set import Probe, WorkingSet
from maxent_cli.backends.enumeration.verifier import excess
from maxent_cli.backends.undecided import not_converged
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.newton.loop import Run, minimise
from maxent_cli.solver.newton.stopping import Ending

Faces = tuple[Floats, ...]


class Search:
    """Its steps return None when the working set has grown, and all must be tried again."""

    def __init__(self, working: WorkingSet, request: Request) -> None:
        self._working, self._model, self._request = working, working.model, request
        self._is_capped, self._iterations = working.form.limits is not None, 0
        self._misses = np.zeros(len(working.layout.centres))

    def outcome(self) -> Answer | Failure:
        for _ in range(settings.MOST_ROUNDS):
            if found := self._attempt():
                return found
            self._request.trace.phase("rows that the sample lacked have been added to it")
        return self._undecided()

    def _undecided(self) -> Failure:
        return not_converged(self._model, self._misses, self._iterations)

    def _attempt(self) -> Answer | Failure | None:
        working, layout = self._working, self._working.layout
        found = fit(layout.program, self._request.tolerance, self._request.start)
        if isinstance(found, Infeasible):
            return self._refuted(found.directions)
        if not isinstance(found, Fit):
            return self._from_the_prior()
        if self._is_capped:
            return self._under_caps(found)
        starved = starved_rows(self._model, layout, found.movable | (found.p > 0))
        conditions = [claim.condition for claim, row, _ in self._model.constraints.claims() if row in starved]
        nowhere = np.zeros(len(layout.centres))
        if working.grows([*_along(found.directions), *(Probe(nowhere, each, found.directions) for each in conditions)]):
            return None
        if len(starved):
            try:
                conflict, diagnostics = StreamExplainer(working).explain(found.directions, starved)
            except OnlyInTheSample:
                return None
            return Failure("infeasible", tuple(diagnostics), conflict)
        return self._from(np.append(found.multipliers, found.alpha), found.directions)

    def _refuted(self, directions: Faces) -> Answer | Failure | None:
        working, program = self._working, self._working.layout.program
        if not self._is_capped:
            unreachable = MomentRanges.of(program).beyond(program) != 0
            probes = [*_along(directions), *working.ends_of(unreachable)]
            # New rows often leave the last direction a proof, which saves the passes that would follow them up.
            if working.grows(probes) and (directions[1:] or not refutes(working.layout.program, directions[0])):
                return None
        try:
            return infeasible(StreamExplainer(working), directions)
        except OnlyInTheSample:
            return self._from_the_prior() if self._is_capped else None

    def _under_caps(self, found: Fit) -> Answer | Failure | None:
        faces = found.directions
        is_face = (abs(shortfall(self._working, each, faces=faces[:at])) <= 1 for at, each in enumerate(faces))
        if not (np.isfinite(found.alpha).all() and all(is_face)):
            return self._from_the_prior()
        return self._from(np.append(found.multipliers, found.alpha), faces)

    def _from_the_prior(self) -> Answer | Failure | None:
        program = self._working.layout.program
        alpha = program.entropy.at(np.zeros(program.region.size)).alpha
        return self._from(np.append(np.zeros(program.features.count), np.nan_to_num(alpha)), ())

    def _from(self, start: Floats, faces: Faces) -> Answer | Failure | None:
        working, layout, tolerance = self._working, self._working.layout, self._request.tolerance
        own, form = on_faces(layout.program, *faces).targets, working.form.on(layout, faces)
        oracle = StreamOracle(working.stream, form, own, layout.program.features, tolerance)
        targets, trace = with_the_sum(own), WithoutTheSum(self._request.trace, own)
        run = minimise(oracle, targets, oracle.at(start), tolerance, trace)
        self._iterations += run.iterations
        if run.ending != Ending.CONVERGED:
            guesses = [targets.admissible(each * targets.hard) for each in (run.point.multipliers, run.last_step)]
            if self._is_capped:
                if failure := next(filter(None, map(self._refuted_under_caps, guesses)), None):
                    return failure
            elif working.grows([Probe(sign * run.last_step[:-1], None, faces) for sign in (1, -1)]):
                return None
            if run.ending != Ending.UNBOUNDED:
                run = minimise(oracle, targets, run.point, tolerance, trace, is_interior=True)
                self._iterations += run.iterations
        return self._verified(run, Fitted(form, run.point.multipliers[:-1], run.point.multipliers[-1]), faces)

    def _refuted_under_caps(self, guess: Floats) -> Failure | None:
        if not (guess[:-1].any() and shortfall(self._working, guess[:-1], -guess[-1]) > 1):
            return None
        return self._clash(guess[:-1] != 0)

    def _starved_under_caps(self, answer: StreamedAnswer) -> Failure | None:
        """E[(x − 3) × c] = 0 also holds if c never does, but E[x | c] = 3 does not."""
        claims = [
            (claim.condition, columns) for claim, _, columns in self._model.constraints.claims() if claim.condition
        ]
        chances = [answer.measure.mean(condition) for condition, _ in claims]
        starved = next((columns for (_, columns), chance in zip(claims, chances, strict=True) if not chance), None)
        if starved is None:
            return None
        return self._clash(answer.fit.infinite | np.isin(np.arange(len(self._misses)), starved))

    def _clash(self, columns: Mask) -> Failure:
        constraints = self._model.constraints
        rows = np.bincount(constraints.row_of_column, columns, len(constraints)) > 0
        conflict, diagnostics = StreamExplainer(self._working).described(constraints.with_needs(rows))
        return Failure("infeasible", tuple(diagnostics), conflict, self._iterations)

    def _verified(self, run: Run[StreamPoint], fitted: Fitted, faces: Faces) -> Answer | Failure:
        working, sums, multipliers = self._working, run.point.sums, fitted.multipliers
        targets = on_faces(working.layout.program, *faces).targets
        if not self._is_capped:
            fitted = replace(fitted, alpha=fitted.alpha - float(np.log(sums.moments[-1])))
        means = sums.moments[:-1] / sums.moments[-1]
        [totals] = working.stream.now(Audit(fitted, targets.effective(multipliers, means)))
        moments, deviations = totals.moments / totals.mass, totals.deviations / totals.mass
        within_rounding = run.ending != Ending.CONVERGED
        self._misses = excess(
            targets, multipliers, moments, deviations, self._request.tolerance + ROUNDING, within_rounding
        )
        if not ((self._misses <= 1).all() and abs(totals.mass - 1) <= settings.SUM_TOLERANCE):
            return self._undecided()
        found = Optimum(multipliers, faces, np.zeros(len(multipliers), bool), self._iterations)
        bearing = ~found.infinite & targets.hard & (~targets.is_interval | (multipliers != 0))
        hessian = run.point.hessian(with_the_sum(targets))
        found = replace(found, dependent=hessian.dependent(np.append(bearing, True))[:-1])
        prior_means = sums.prior_moments * np.exp(fitted.form.log_unit - working.log_total)
        answer = StreamedAnswer(self._model, found, fitted, totals, sums.squares, prior_means, working=working)
        return (self._starved_under_caps(answer) if self._is_capped else None) or answer


def _along(directions: Faces) -> list[Probe]:
    return [Probe(direction, None, directions[:at]) for at, direction in enumerate(directions)]
