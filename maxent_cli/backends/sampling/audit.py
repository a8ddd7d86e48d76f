"""Whether fitted multipliers deserve to be an answer, judged on fresh chains from scattered starts.

The chains that did the fitting flatter it: the steps have steered them to the targets, whatever the model would do if
left alone. Starts are compared by an analysis of variance, in the spirit of Gelman and Rubin (1992).
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import fdtri

from maxent_cli.backends.factors.outcomes import values_of_data
from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.gibbs import Chains, Run
from maxent_cli.backends.sampling.program import Program
from maxent_cli.diagnostics import ProblemError
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices

_STARTS = 4


@frozen
class Audit:
    run: Run
    chains: Chains
    # Columns × batches.
    means: Floats
    variances: Floats
    # For each column, in standard errors of the data; and their root mean square.
    misses: Floats
    miss: float


@frozen
class Unmixed:
    reason: str
    chains: Chains


def audit(
    program: Program, multipliers: Floats, last: Run, random: np.random.Generator, progress: Callable[[str], None]
) -> Audit | Unmixed:
    """`last` is the fit's last round, which says how long a run it takes."""
    gibbs, starts = program.gibbs, _starts(program, last, random)
    chains, sweep = gibbs.chains(np.hstack(list(starts.values()))), gibbs.sweeper(program.walled(multipliers), random)
    sweeps = max(math.ceil(settings.AUDIT_LENGTH * last.outcomes / len(chains)), settings.FEWEST_AUDIT_SWEEPS)
    most_kept = max(min(settings.MOST_KEPT // len(chains), settings.MOST_KEPT_VALUES // chains.values.size), 3)
    affordable = settings.BUDGET / settings.MOST_AUDITS / (len(chains) * gibbs.work)
    done, length, is_counted = 0, settings.FIRST_BURN_IN, False
    while True:
        progress(f"auditing on fresh chains, sweep {done:,}")
        run = gibbs.run(sweep, chains, length, most_kept if is_counted else 1)
        reason = _strayed(program, run) or _disagreement(program, multipliers, run, list(starts))
        reason = reason or (_memory(program, run) if is_counted else None)
        if is_counted and not reason:
            break
        if reason and done >= min(settings.MOST_BURN_IN, affordable):
            return Unmixed(f"after {done + length:,} sweeps, {reason}", chains)
        done += length
        # A long run sees differences that a short one cannot, so the chains get as long again before it starts.
        for _ in range(0 if reason else length):
            sweep(chains)
        is_counted, length = not reason, min(done, settings.MOST_BURN_IN) if reason else max(sweeps, done)
    means, variances = program.columns.rough_means(run.shares), program.variances(run, chains)
    gaps = program.gaps(multipliers, means.mean(axis=1))
    misses = np.abs(gaps) / program.standard_errors(variances)
    return Audit(run, chains, means, variances, misses, program.root_mean_square(misses, multipliers, gaps))


def _starts(program: Program, last: Run, random: np.random.Generator) -> dict[str, Indices]:
    """By what to call them."""
    gibbs, sizes = program.gibbs, np.array(program.scopes.sizes)[:, None]
    shape = (len(sizes), gibbs.chain_count // _STARTS)
    starts = {
        "with every variable at its first value": np.zeros(shape, np.intp),
        "with every variable at its last value": np.broadcast_to(sizes - 1, shape),
        "at random": random.integers(sizes, size=shape),
    }
    if (rows := _rows_of_data(program, shape[1], random)) is not None:
        return starts | {"at rows of the data": rows}
    return starts | {"from independent variables": gibbs.independent(program.smoothed_log_p(last), shape[1], random)}


def _rows_of_data(program: Program, count: int, random: np.random.Generator) -> Indices | None:
    model, data = program.model, program.model.data
    if data is None or not all(map(data.table.find, model.support.variables)):
        return None
    try:
        return np.maximum(values_of_data(model)[:, random.choice(len(data.shares), count, p=data.shares)], 0)
    except ProblemError:  # the likelihood will report it
        return None


def _strayed(program: Program, run: Run) -> str | None:
    if run.marginals[~program.allowed.cells].any():
        return "some chains had found no outcome that `where`, the prior and the targets of 0 all allow"
    return None


def _disagreement(program: Program, multipliers: Floats, run: Run, starts: list[str]) -> str | None:
    """On any constraint, any variable's values, or the total score, which gathers many small differences."""
    shares, count = run.shares, program.columns.count
    figures = np.vstack(
        [program.columns.rough_means(shares), shares[program.levels], program.walled(multipliers) @ shares]
    )
    by_start = figures.reshape(len(figures), _STARTS, -1)
    means, each = by_start.mean(axis=2), by_start.shape[2]
    rounding = np.square(settings.BATCHES * ROUNDING * np.abs(figures).max(axis=1)) + np.finfo(np.float64).tiny
    ratios = each * means.var(axis=1, ddof=1) / (by_start.var(axis=2, ddof=1).mean(axis=1) + rounding)
    ratios[:count] *= program.varies
    if ratios.max() <= fdtri(_STARTS - 1, _STARTS * (each - 1), 1 - settings.FALSE_ALARM / len(ratios)):
        return None
    worst, constraints = int(ratios.argmax()), program.model.constraints
    if worst < count:
        subject = constraints.named(constraints.row_of_column[[worst]])
    elif worst < len(ratios) - 1:
        variable = int(np.searchsorted(program.scopes.starts, worst - count, side="right")) - 1
        subject = f"`{program.graph.tabulator.variables[variable]}`"
    else:
        subject = "how probable their outcomes are"
    one, other = (starts[at] for at in sorted((int(means[worst].argmin()), int(means[worst].argmax()))))
    return f"those started {one} and those started {other} still disagree on {subject}"


def _memory(program: Program, run: Run) -> str | None:
    """Starts can agree while no chain ever leaves its mode, if they all fall into the modes in the same shares."""
    third = run.kept.shape[1] // 3
    early, late = (part.mean(axis=1, dtype=np.float32) for part in (run.kept[:, :third], run.kept[:, -third:]))
    movers = (early != np.median(early, axis=1, keepdims=True)).sum(axis=1)
    early, late = (part - part.mean(axis=1, keepdims=True) for part in (early, late))
    memory = (early * late).mean(axis=1) / (early.std(axis=1) * late.std(axis=1))
    memory = np.where(movers >= settings.FEWEST_MOVERS, np.nan_to_num(memory), 0.0)
    if memory.max() <= max(settings.MOST_MEMORY, settings.MEMORY_ERRORS / math.sqrt(early.shape[1])):
        return None
    return f"each chain still keeps to its own values of `{program.graph.tabulator.variables[int(memory.argmax())]}`"
