"""p(y | x) in the commonest contexts, as a heat map."""

import numpy as np
from matplotlib.figure import Figure

from maxent_cli.backends.figures import Distribution
from maxent_cli.report.columns import largest, masses, outcome_texts
from maxent_cli.report.highlights import commonest_contexts, outcome_variables
from maxent_cli.report.plot.canvas import COLOUR_MAP, label, name_ticks, panels
from maxent_cli.report.plot.variables import write_cells

MOST_CONTEXTS = 16
MOST_OUTCOMES = 10


def draw_contexts(figure: Figure, distribution: Distribution) -> None:
    p, names = masses(distribution), outcome_variables(distribution)
    contexts, known = commonest_contexts(distribution, MOST_CONTEXTS)
    by_context = [dict(zip(outcome_texts(distribution, names, rows), p[rows], strict=True)) for _, rows in contexts]
    outcomes = list(dict.fromkeys(outcome for found in by_context for outcome in found))
    cells = np.array([[found.get(outcome, np.nan) for outcome in outcomes] for found in by_context])
    shown = np.sort(largest(np.nansum(cells, axis=0), MOST_OUTCOMES))

    (axes,) = panels(figure, 1)
    image = axes.imshow(cells[:, shown], cmap=COLOUR_MAP, vmin=0, vmax=1, aspect="auto")
    write_cells(axes, cells[:, shown], 1.0)
    figure.colorbar(image, label="p, given the context")
    firsts = np.array([rows[0] for _, rows in contexts])
    name_ticks(axes.yaxis, [", ".join(texts) for texts in outcome_texts(distribution, distribution.given, firsts)])
    name_ticks(axes.xaxis, [", ".join(outcomes[index]) for index in shown])
    axes.set(xlabel=label(", ".join(names)), ylabel=label(", ".join(distribution.given)))
    cuts = [f"the {len(contexts)} commonest of {known:,} contexts"] if len(contexts) < known else []
    cuts += [f"the {len(shown)} likeliest of {len(outcomes):,} outcomes"] if len(shown) < len(outcomes) else []
    axes.set_title("; ".join(cuts).capitalize())
