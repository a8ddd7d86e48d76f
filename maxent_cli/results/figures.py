"""The figures of an answer that a query may name."""

from maxent_cli.backends.answer import Answer
from maxent_cli.backends.figures import Entropy, Information, Weights
from maxent_cli.results.achieved import fitted_table
from maxent_cli.results.solution import Constraints


def figures_of(answer: Answer) -> dict[str, float | None]:
    figures = figures_from(answer.entropy(), answer.divergence(), answer.weights(), fitted_table(answer))
    return figures | {"total": answer.model.total}


def figures_from(
    entropy: Entropy, kl: Information | None, weights: Weights | None, table: Constraints
) -> dict[str, float | None]:
    figures = {"entropy": entropy.nats, "kl": kl.nats if kl else None, "chi2": table.chi2}
    if weights:
        figures |= {"ess": weights.ess, "min_ratio": weights.min_ratio, "max_ratio": weights.max_ratio}
    return figures
