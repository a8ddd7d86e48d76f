"""What reweighting a sample cost: its effective size, and the range of its weights."""

import numpy as np
from rich.text import Text

from maxent_cli.backends.figures import Weights
from maxent_cli.diagnostics import counted
from maxent_cli.report.highlights import reweights_a_sample
from maxent_cli.report.text.layout import QUIET, Cell, grid, styled
from maxent_cli.report.wording import decimals, number, percent, precise
from maxent_cli.results.solution import Solution


def size_text(solution: Solution, weights: Weights) -> str:
    """Every count of rows in a report is of those that `where` keeps. This one also says how many it does not."""
    if not reweights_a_sample(solution):
        return counted(weights.outcomes, "outcome")
    listing = solution.distribution
    of_table = f" of {listing.size:,}" if listing and listing.size > weights.outcomes else ""
    return f"{weights.outcomes:,}{of_table} rows"


def weighting_lines(solution: Solution, width: int) -> list[Text]:
    if (weights := solution.weights) is None:
        return []
    sample = reweights_a_sample(solution)
    rows = [_fact("total", precise(solution.total), "the sum of the weights")] if solution.is_total_free else []
    if sample:
        count = weights.outcomes - _rows_without_prior(solution)
        kept = f"{percent(weights.ess / count)} of {counted(count, 'row')}"
        kept += " with a prior above 0" if count < weights.outcomes else ""
        effect = decimals(count / weights.ess, 3)
        rows.append(_fact("effective sample size", number(weights.ess), kept))
        rows.append(_fact("design effect", effect, "Kish's: rows ÷ effective size"))
        rows += _range_of_weights(solution)
    limits = {"least ratio": (weights.min_ratio, weights.at_min), "greatest ratio": (weights.max_ratio, weights.at_max)}
    if sample or weights.at_min or weights.at_max:
        for name, (ratio, held) in limits.items():
            at_bound = f"{counted(held, 'row' if sample else 'outcome')} at the bound" if held else ""
            rows.append(_fact(name, decimals(ratio, 3), at_bound))
    return grid(None, rows, "<><", width)


def _rows_without_prior(solution: Solution) -> int:
    """Such as those who did not respond, which are no cost of the weighting."""
    listing = solution.distribution
    return 0 if listing is None or listing.prior is None else int(np.count_nonzero(listing.prior == 0))


def _range_of_weights(solution: Solution) -> list[list[Cell]]:
    listing = solution.distribution
    if listing is None or listing.weight is None or not len(used := listing.weight[listing.weight > 0]):
        return []
    unused = int(np.count_nonzero(listing.weight == 0))
    return [
        _fact("least weight", number(float(used.min())), f"but for {counted(unused, 'row')} at 0" if unused else ""),
        _fact(
            "greatest weight", number(float(used.max())), f"{number(float(used.max() / used.mean()), 3)} times the mean"
        ),
    ]


def _fact(name: str, value: str, remark: str) -> list[Cell]:
    return [name, value, styled(remark, QUIET)]
