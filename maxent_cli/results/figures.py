"""The figures of an answer that a query may name."""

from maxent_cli.backends.answer import Answer
from maxent_cli.backends.figures import Figures
from maxent_cli.results.achieved import fitted_table
from maxent_cli.results.solution import Constraints


def figures_of(answer: Answer) -> dict[str, float | None]:
    return figures_from(answer.figures, fitted_table(answer)) | {"total": answer.model.total}


def figures_from(figures: Figures, table: Constraints) -> dict[str, float | None]:
    named = {"entropy": figures.entropy.nats, "kl": figures.kl.nats if figures.kl else None, "chi2": table.chi2}
    if weights := figures.weights:
        named |= {"ess": weights.ess, "min_ratio": weights.min_ratio, "max_ratio": weights.max_ratio}
    return named
