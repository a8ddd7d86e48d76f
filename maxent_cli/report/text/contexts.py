"""p(y | x) in the commonest contexts."""

import numpy as np
from rich.text import Text

from maxent_cli.backends.figures import Distribution
from maxent_cli.report.columns import largest, masses, outcome_texts
from maxent_cli.report.highlights import commonest_contexts, outcome_variables
from maxent_cli.report.text.layout import asides, bar_chart
from maxent_cli.report.wording import decimals, percent

MOST_ROWS = 18
# Up to the first number, all of a context's outcomes are shown; past it, the second.
MOST_OUTCOMES, SOME_OUTCOMES = 6, 3


def context_lines(distribution: Distribution, width: int) -> list[Text]:
    p, names = masses(distribution), outcome_variables(distribution)
    contexts, known = commonest_contexts(distribution, MOST_ROWS // 2)
    if sum(len(rows) for _, rows in contexts) == distribution.size <= MOST_ROWS:
        contexts.sort(key=lambda context: context[1][0])  # all of them fit, so keep the data's order
    whole = all(len(rows) <= MOST_OUTCOMES for _, rows in contexts)
    labels: list[str] = []
    shares, chosen = [], []
    for share, rows in contexts:
        picked = rows if whole else rows[largest(p[rows], SOME_OUTCOMES)]
        if len(labels) + len(picked) > MOST_ROWS:
            break
        blanks = [""] * (len(picked) - 1)
        labels += [", ".join(outcome_texts(distribution, distribution.given, rows[:1])[0]), *blanks]
        shares += [percent(share), *blanks]
        chosen.append(picked)
    shown = np.concatenate(chosen)
    columns = [
        (", ".join(distribution.given), labels),
        ("of data", shares),
        (", ".join(names), [", ".join(texts) for texts in outcome_texts(distribution, names, shown)]),
        ("p", [decimals(value) for value in p[shown]]),
    ]
    lines = bar_chart(columns, "<><>", p[shown], width, full=1.0)
    if len(shown) == distribution.size:
        return lines
    which = f"the {len(chosen)} commonest of {known:,} contexts" if len(chosen) < known else "each context"
    remark = f"{'All' if whole else f'The {SOME_OUTCOMES} likeliest'} outcomes in {which}; -o FILE writes every row."
    return lines + asides(remark, width)
