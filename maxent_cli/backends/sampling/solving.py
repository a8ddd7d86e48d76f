"""Fit, audit, and only then estimate log Z. A failed audit sends the fit on with more effort, while there is budget."""

from functools import partial

import numpy as np
from scipy.special import logsumexp

from maxent_cli.backends.answer import Answer, Failure, Optimum
from maxent_cli.backends.backend import Request
from maxent_cli.backends.factors.graph import factor_graph, refuse_unless_plain
from maxent_cli.backends.factors.spot_check import tables_agree
from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.annealing import log_z_by_batch
from maxent_cli.backends.sampling.answer import SampledAnswer
from maxent_cli.backends.sampling.audit import Audit, Unmixed, audit
from maxent_cli.backends.sampling.boundaries import allowed_cells, consistent
from maxent_cli.backends.sampling.curvature import Independent
from maxent_cli.backends.sampling.fitting import Fitting, Visit
from maxent_cli.backends.sampling.gibbs import Run, work_of
from maxent_cli.backends.sampling.program import Program
from maxent_cli.diagnostics import Diagnostic, Position, invalid
from maxent_cli.limits import require_memory
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Mask


def cost_of(model: Model, request: Request) -> float:
    refuse_unless_plain(model, request)
    scopes, position = factor_graph(model).scopes, model.support.position
    file, floors = model.binding.file, model.constraints.floors
    for what, at in (
        ("`--bounds`" if request.needs_bounds else None, position),
        ("`design`" if file.problem.design is not None else None, file.position("design")),
        *((f"`{claim.name}`, a floor on a spread whose mean is free,", claim.span.position) for claim in floors),
    ):
        if what:
            hint = None if request.backend else "the constraints tie the variables too densely for any other back end"
            raise invalid("unsupported", f"{what} needs an exact answer, and `sampling` gives an estimate", at, hint)
    if (work := work_of(scopes)[0]) > settings.MOST_SAMPLE_WORK:
        message = (
            f"the model is too large to sample: one sweep of its {len(scopes):,} tables "
            f"is {work / settings.MOST_SAMPLE_WORK:,.1f} times the limit"
        )
        raise invalid("limit", message, position, "drop the constraints that close loops, or merge levels")
    require_memory(scopes.cell_count * settings.BYTES_A_CELL, f"sampling {scopes.cell_count:,} cells", position)
    return work


def estimate(model: Model, request: Request) -> Answer | Failure:
    if isinstance(allowed := allowed_cells(model), Failure):
        return allowed
    program = Program(model, allowed)
    random = np.random.default_rng(settings.DEFAULT_SEED if request.seed is None else request.seed)
    fitting, unmixed = Fitting(program, request.start, random, request.progress), 0
    for attempt in range(settings.MOST_AUDITS):
        last = fitting.improve(settings.FIT_NOISE / np.sqrt(2) ** attempt)
        found = audit(program, fitting.multipliers, last, random, request.progress)
        if isinstance(found, Audit) and found.miss <= settings.MOST_MISS:
            return _answer(program, fitting, found, last, random, request)
        unmixed += isinstance(found, Unmixed)
        if not fitting.has_budget or unmixed == settings.MOST_UNMIXED:
            break
        # These chains know of any mode that the others had missed.
        fitting.chains = found.chains
    return _unmixed(model, found, len(fitting.path)) if isinstance(found, Unmixed) else _missed(model, found, fitting)


def _answer(
    program: Program, fitting: Fitting, passed: Audit, last: Run, random: np.random.Generator, request: Request
) -> Answer | Failure:
    model, graph, multipliers, steps = program.model, program.graph, fitting.multipliers, len(fitting.path)
    outcomes = passed.chains.values[:, : settings.SPOT_CHECKS].astype(np.intp)
    if not tables_agree(model, graph, outcomes, settings.SPOT_CHECK_SHARE):
        return _failure(steps, "the model's tables do not match its expressions", None, "this is a bug in maxent")
    log_p, anneal = (
        program.smoothed_log_p(passed.run),
        partial(log_z_by_batch, random=random, progress=request.progress),
    )
    log_zs = anneal(program.gibbs, program.scores(multipliers), program.allowed.cells, log_p, are_marginals=True)
    if log_zs is None:
        hint = "the model is near a phase transition, or has a mode that is hard to reach"
        return _failure(steps, "log Z could not be estimated: the annealed chains do not agree", None, hint)
    optimum = Optimum(multipliers, program.allowed.directions, np.zeros(len(multipliers), bool), steps)
    targets = program.targets
    bearing = ~optimum.infinite & targets.hard & (~targets.is_interval | (multipliers != 0))
    if (bearing & program.varies).any():
        optimum.dependent[:] = Independent(program, log_p).dependent(bearing & program.varies)
    optimum.dependent[bearing & ~program.varies] = True

    own = np.where(program.allowed.by_prior, program.log_prior, -np.inf)
    log_prior_sums, alone = _log_sum_if_independent(program, own), _normalised(program, own)
    if log_prior_sums is None:
        log_prior_sums = anneal(program.gibbs, program.log_prior, program.allowed.by_prior, alone)
    sizes = _log_sum_if_independent(program, np.log(consistent(graph.scopes, graph.allowed) * 1.0))
    log_size, length_ratio = None if sizes is None else float(sizes[0]), passed.run.outcomes / last.outcomes
    answer = SampledAnswer(model, optimum, program, passed, log_zs, log_prior_sums, log_size, length_ratio)
    for claim, *_ in model.constraints.claims():
        if claim.condition and not answer.measure.can_hold(claim.condition):
            message = f"no sampled outcome meets the condition of `{claim.name}`"
            return _failure(steps, message, claim.span.position, "fix its probability with a constraint of its own")
    _trace([*fitting.path, Visit(multipliers, passed.means.mean(axis=1), fitting.step)], answer, request)
    return answer


def _normalised(program: Program, scores: Floats) -> Floats:
    """Each variable's own table, as log-probabilities."""
    tables = np.split(scores[program.levels], program.scopes.starts[1 : len(program.scopes.sizes)])
    return np.concatenate([own - logsumexp(own) for own in tables])


def _log_sum_if_independent(program: Program, scores: Floats) -> Floats | None:
    """Over all outcomes, and the same for every batch, if no joint table has a say."""
    scopes, is_out = program.scopes, scores == -np.inf
    by_values: Mask = np.concatenate([~is_out[program.levels], np.ones(len(scores) - program.levels.stop, bool)])
    if (scores[program.levels.stop :][consistent(scopes, by_values)[program.levels.stop :]] != 0).any():
        return None
    tables = np.split(scores[program.levels], scopes.starts[1 : len(scopes.sizes)])
    return np.full(settings.BATCHES, sum(map(logsumexp, tables)))


def _trace(path: list[Visit], answer: SampledAnswer, request: Request) -> None:
    """log Z is known only at the end. Its gradient gives it at the points before, by the trapezoid rule."""
    multipliers, means = (np.array(each) for each in zip(*((at.multipliers, at.means) for at in path), strict=True))
    rises = (np.diff(multipliers, axis=0) * (means[1:] + means[:-1]) / 2).sum(axis=1)
    values = answer.log_zs.mean() - np.append(np.cumsum(rises[::-1])[::-1], 0.0)
    for visit, value in zip(path, values.tolist(), strict=True):
        if visit is path[-1]:
            request.trace.phase("the audit, on fresh chains")
        request.trace.record(visit._replace(value=value), answer.program.targets, visit.step)


def _unmixed(model: Model, found: Unmixed, steps: int) -> Failure:
    hint = (
        "either the model has modes that sampling cannot move between, or the targets are impossible together; "
        "`regularize` or `~ normal` weakens the couplings, and fewer constraints may allow an exact answer"
    )
    return _failure(steps, f"the chains do not mix: {found.reason}", model.support.position, hint)


def _missed(model: Model, found: Audit, fitting: Fitting) -> Failure:
    rows = model.constraints.row_of_column[[int(found.misses.argmax())]]
    message = (
        f"on fresh chains, the estimate misses the targets by {found.miss:,.1f} standard errors of the data "
        f"in root mean square, and {settings.MOST_MISS:g} is allowed"
    )
    cause = (
        "the chains ran out of budget before their own noise was small enough"
        if found.miss**2 <= settings.SETTLED * fitting.noise**2
        else "the targets may be impossible together, or on a boundary: give them room with `+-` or `regularize`"
    )
    hint = f"{model.constraints.named(rows)} is the furthest off; {cause}"
    return _failure(len(fitting.path), message, model.constraints.position(int(rows[0])), hint)


def _failure(steps: int, message: str, position: Position | None, hint: str) -> Failure:
    return Failure("not_converged", (Diagnostic("error", "not_converged", message, position, hint),), None, steps)
