"""An answer's figures: entropy, divergence, weights, likelihood, queries and expectations."""

import math
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, cast

import numpy as np

from maxent_cli.analysis.achieved import fitted_table
from maxent_cli.analysis.answer import Answer
from maxent_cli.analysis.notes import add_notes
from maxent_cli.analysis.queries import answer_queries, judge_expectations
from maxent_cli.analysis.solution import Entropy, EntropyKind, Information, Likelihood, Query, Solution, Weights
from maxent_cli.diagnostics import Findings
from maxent_cli.model.results import ResultScope
from maxent_cli.solver.arrays import Floats

if TYPE_CHECKING:
    from maxent_cli.analysis.saved_model import SavedModel


def summarised(blank: Solution, answer: Answer) -> Solution:
    """`blank` says which problem this is."""
    model, layout, fit = answer.model, answer.layout, answer.fit
    findings = Findings()
    log_p = np.log(fit.p / layout.space.region.each(layout.space.shares))
    entropy, kl, weights = _entropy(answer, log_p), _divergence(answer, log_p), _weights(answer)
    figures = {"entropy": entropy.nats, "kl": kl.nats if kl else None}
    if weights:
        figures |= {"ess": weights.ess, "min_ratio": weights.min_ratio, "max_ratio": weights.max_ratio}
    scope = ResultScope(model.names, answer.measure, figures)
    queries = answer_queries(model, scope, findings)
    expect = judge_expectations(model, scope, findings)
    add_notes(answer, findings)
    is_boundary = bool(fit.directions) or not np.isfinite(fit.alpha).all()
    alpha = None if is_boundary or model.support.given else float(fit.alpha[0] - fit.multipliers @ layout.centres)
    is_quantum = model.statistics != "boltzmann"
    quietly = np.errstate(all="ignore")
    return replace(
        blank,
        status="solved",
        boundary=is_boundary,
        entropy=entropy,
        kl=kl,
        log_z=None if alpha is None or is_quantum else -alpha + 0.0,
        alpha=alpha if is_quantum else None,
        constraints=fitted_table(model, layout, fit),
        queries={name: Query(value) for name, value in queries.items()},
        expect=expect,
        weights=weights,
        fit=_likelihood(answer, findings),
        family=None if is_quantum or model.ratio_limits else answer.family(),
        diagnostics=(*blank.diagnostics, *findings),
        tabulate=cache(quietly(answer.distribution)),
        quantiles=cache(quietly(answer.quantiles)) if model.support.intervals else None,
        sample=answer.samples,
        saved=quietly(lambda: _saved(answer, blank.title)) if model.support.given else None,
    )


def _saved(answer: Answer, title: str | None) -> "SavedModel":
    from maxent_cli.analysis.saving import saved_model

    return saved_model(answer, title)


def _mean(p: Floats, values: Floats) -> float:
    """With 0 × log 0 = 0."""
    return float(p @ np.where(p > 0, values, 0.0)) + 0.0


def _entropy(answer: Answer, log_p: Floats) -> Entropy:
    model, space, p = answer.model, answer.layout.space, answer.fit.p
    if model.statistics != "boltzmann":
        assert model.total is not None
        sign = 1 if model.statistics == "fermi-dirac" else -1
        log_filling = log_p + math.log(model.total) - space.log_prior
        filling = np.minimum(np.exp(log_filling), 1 if sign > 0 else np.inf)
        # Per particle, and arranged so that nothing cancels when bosons crowd one level.
        if sign > 0:
            each = np.where(filling < 1 - 1e-15, (1 - filling) * _log1p_over(-filling) - log_filling, 0)
        else:
            each = np.logaddexp(0, -log_filling) + _log1p_over(filling)
        return Entropy(model.total * _mean(p, each), cast(EntropyKind, model.statistics))
    is_continuous = any(interval.step is None for interval in (model.support.intervals or {}).values())
    kind: EntropyKind = "conditional" if model.support.given else "differential" if is_continuous else "shannon"
    log_size = answer.log_size()
    return Entropy(_mean(p, space.log_volume - log_p), kind, None if log_size is None else Information(log_size))


def _log1p_over(values: Floats) -> Floats:
    return np.where(values == 0, 1.0, np.log1p(values) / values)


def _divergence(answer: Answer, log_p: Floats) -> Information | None:
    log_sum = answer.log_prior_sum()
    if log_sum is None:
        return None
    return Information(max(_mean(answer.fit.p, log_p - answer.layout.space.log_prior) + log_sum, 0.0))


def _weights(answer: Answer) -> Weights | None:
    model, space, p = answer.model, answer.layout.space, answer.fit.p
    intervals = model.support.intervals
    if model.support.given or any(interval.step is None for interval in (intervals or {}).values()):
        return None
    ess = float(1 / (p * np.exp(-space.log_volume) @ p))
    if intervals:
        return Weights(ess, None, None)
    possible, unit = space.region.movable, model.unit_ratio(space)
    ratios = (p / unit)[unit > 0]
    lower, upper = answer.layout.program.region.limits
    at_min, at_max = (
        int(np.count_nonzero(possible & (p == limit) & (limit > 0))) if model.ratio_limits else 0
        for limit in (lower, upper)
    )
    outcomes = space.size if space.present is None else int(space.present.sum())
    least, greatest = (
        float(end) if math.isfinite(end) else None for end in (ratios.min(initial=np.inf), ratios.max(initial=-np.inf))
    )
    return Weights(ess, least, greatest, outcomes, at_min, at_max)


def _likelihood(answer: Answer, findings: Findings) -> Likelihood | None:
    data, support = answer.model.data, answer.model.support
    if data is None or support.table:
        return None
    if absent := [name for name in support.variables if not data.table.find(name)]:
        findings.note(
            "no-likelihood", f"the data has no column `{absent[0]}`, so there is no likelihood", data.position
        )
        return None
    log_p = answer.log_p_of_data()
    if (impossible := ~np.isfinite(log_p)).any():
        row = int(impossible.argmax())
        shown = data.scope.points.describe(row, support.variables[:6])
        message = f"{int(impossible.sum()):,} row(s) of the data have probability 0, so there is no likelihood"
        findings.warn("outside-support", message, data.scope.points.cell(row), f"the first has {shown}")
        return Likelihood(data.total, None)
    return Likelihood(data.total, float(data.shares @ log_p))
