"""Entropy, divergence and likelihood."""

import math

from rich.text import Text

from maxent_cli.backends.figures import Information
from maxent_cli.report.text.layout import HEADING, QUIET, Cell, asides, grid, styled
from maxent_cli.report.wording import ENTROPY_NAMES, information_text, number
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
        rows.append(
            _information(
                "log-likelihood",
                Information(solution.fit.log_likelihood, mc_error=solution.log_z_error or entropy.mc_error),
                mean,
            )
        )
    lines = grid(None, rows, "<>><", width)
    if entropy.kind == "differential":
        lines += asides("Differential entropy may be negative, and changes with the units.", width)
    return lines


def _log_of_count(nats: float) -> str:
    digits = nats / math.log(10)
    return f"log {round(math.exp(nats)):,}" if digits < _MOST_DIGITS else f"log 10^{digits:,.1f}"


def _information(name: str, information: Information, remark: str, style: str = "") -> list[Cell]:
    error = information.mc_error or 0.0
    amounts = (
        f"{information_text(information.nats, error)} nats",
        f"{information_text(information.bits, error / math.log(2))} bits",
    )
    return [*(styled(text, style) for text in (name, *amounts)), styled(remark, QUIET)]
