"""Entropy, likelihood, and what reweighting cost."""

import math

from rich.text import Text

from maxent_cli.backends.figures import Information
from maxent_cli.diagnostics import counted
from maxent_cli.report.highlights import reweights_a_sample
from maxent_cli.report.text.layout import HEADING, QUIET, Cell, asides, grid, styled
from maxent_cli.report.wording import ENTROPY_NAMES, decimals, information_text, number, percent, precise
from maxent_cli.results.solution import Solution

# A count with more digits than this cannot be told from its logarithm.
_MOST_DIGITS = 12


def entropy_lines(solution: Solution, width: int) -> list[Text]:
    if (entropy := solution.entropy) is None:
        return []
    rows = [_information(ENTROPY_NAMES[entropy.kind], entropy, "", HEADING)]
    if entropy.uniform is not None:
        count = _log_of_count(entropy.uniform.nats) if entropy.kind != "differential" else ""
        rows.append(_information("uniform", entropy.uniform, count))
    if solution.kl is not None:
        rows.append(_information("KL", solution.kl, "from the prior" if solution.prior else "from the uniform"))
    if solution.fit is not None and solution.fit.log_likelihood is not None:
        mean = f"mean of {number(solution.fit.n)} observations"
        rows.append(_information("log-likelihood", Information(solution.fit.log_likelihood), mean))
    lines = grid(None, rows, "<>><", width)
    if entropy.kind == "differential":
        lines += asides("Differential entropy may be negative, and changes with the units.", width)
    return lines


def weighting_lines(solution: Solution, width: int) -> list[Text]:
    if (weights := solution.weights) is None:
        return []
    sample = reweights_a_sample(solution)
    rows = [_fact("total", precise(solution.total), "the sum of the weights")] if solution.is_total_free else []
    if sample:
        kept = f"{percent(weights.ess / weights.outcomes)} of {counted(weights.outcomes, 'row')}"
        rows.append(_fact("effective sample size", number(weights.ess), kept))
        rows.append(
            _fact("design effect", decimals(weights.outcomes / weights.ess, 3), "Kish's: rows ÷ effective size")
        )
    limits = {"least ratio": (weights.min_ratio, weights.at_min), "greatest ratio": (weights.max_ratio, weights.at_max)}
    if sample or weights.at_min or weights.at_max:
        for name, (ratio, held) in limits.items():
            at_bound = f"{counted(held, 'row' if sample else 'outcome')} at the bound" if held else ""
            rows.append(_fact(name, decimals(ratio, 3), at_bound))
    return grid(None, rows, "<><", width)


def _log_of_count(nats: float) -> str:
    digits = nats / math.log(10)
    return f"log {round(math.exp(nats)):,}" if digits < _MOST_DIGITS else f"log 10^{digits:,.1f}"


def _information(name: str, information: Information, remark: str, style: str = "") -> list[Cell]:
    amounts = (f"{information_text(information.nats)} nats", f"{information_text(information.bits)} bits")
    return [*(styled(text, style) for text in (name, *amounts)), styled(remark, QUIET)]


def _fact(name: str, value: str, remark: str) -> list[Cell]:
    return [name, value, styled(remark, QUIET)]
