"""The report of `select`."""

import math

from rich.text import Text

from maxent_cli.diagnostics import counted
from maxent_cli.report.text.layout import HEADING, QUIET, asides, grid, paragraphs, styled
from maxent_cli.report.wording import decimals, number
from maxent_cli.results.selection import Likelihoods, Selection


def selection_lines(selection: Selection, width: int) -> list[Text]:
    chosen = len(selection.steps) + sum(len(step.needs) for step in selection.steps)
    total = selection.observations
    observations = counted(int(total), "observation") if total.is_integer() else f"{number(total, 6)} observations"
    facts = f"{chosen:,} of {counted(selection.candidates, 'candidate')} selected · {observations}"
    heading = [styled(selection.title or "problem", HEADING), styled(facts, QUIET)]
    key = "In nats an observation. The gain is with the other multipliers held"
    key += ", less the penalty" if selection.is_regularized else ""
    key += "; the log-likelihood is after the refit."
    remarks = [*asides(_why_it_stopped(selection), width), *(asides(key, width) if selection.steps else ())]
    return paragraphs(heading, _step_lines(selection, width), remarks)


def _step_lines(selection: Selection, width: int) -> list[Text]:
    digits = len(str(len(selection.steps)))
    rows = [[f"{'':{digits}}  the constraints alone", "", *_figures(selection.start)]]
    for count, step in enumerate(selection.steps, 1):
        name = step.name + (f" (with {' and '.join(step.needs)})" if step.needs else "")
        rows.append([f"{count:{digits}}  {name}", decimals(step.gain), *_figures(step.likelihoods)])
    header = [f"{'':{digits}}  added", "gain", "log-likelihood", "holdout"][: len(rows[0])]
    return grid(header, rows, "<>>>"[: len(header)], width)


def _figures(likelihoods: Likelihoods) -> list[str]:
    return [decimals(value) for value in (likelihoods.data, likelihoods.holdout) if value is not None]


def _why_it_stopped(selection: Selection) -> str:
    if step := selection.rejected:
        after = step.likelihoods.holdout
        if after == -math.inf:
            return (
                f"Stopped: the next best, {step.name}, would rule out a row of the holdout. `regularize` prevents that."
            )
        return f"Stopped: the next best, {step.name}, would not raise the holdout's log-likelihood ({decimals(after)})."
    if selection.stop == "max":
        return f"Stopped at --max {len(selection.steps)}."
    reason = "every candidate is in" if selection.stop == "exhausted" else "no other candidate gains anything"
    is_unchecked = selection.steps and selection.start.holdout is None
    return f"Stopped: {reason}." + (" --holdout TABLE stops before they only fit noise." if is_unchecked else "")
