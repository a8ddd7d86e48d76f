"""Under `each`, whether a margin is in counts, where its sum in one zone cannot tell.

Noisy counts, or any under `total: free`, have no set sum. Among many zones some come to 1 or 100 by chance, and would
pass for shares. So a sample of the zones decides for them all.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxent_cli.diagnostics import Findings, ProblemError
from maxent_cli.model.binding import Binding
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.margins.drafts import Draft, Drafter
from maxent_cli.model.margins.units import Sum, look_like_counts
from maxent_cli.model.sources.sources import Sources
from maxent_cli.problem import schema

# Zones that are read, evenly spread, until this many have shown a unit.
_MOST_READ, _ENOUGH_VOTES = 60, 10
# Shares sum to 1 or 100 in all zones but for a typo, while counts may do so in many.
_MOST_SHARES_TO_A_COUNT = 2


def has_counts_by_zone(binding: Binding, item: schema.Margin | schema.Margins, draft: Draft) -> bool:
    """`draft` is one of those that `item` gives."""
    assert binding.zones is not None
    decided, key = binding.zones.counted_margins, (id(item), *(text.text for text in binding.params.values()))
    if key not in decided:
        votes = Counter(
            vote for _, own in zip(range(_ENOUGH_VOTES), _votes(binding, item), strict=False) for vote in own
        )
        decided[key] = {name for name, _ in votes if _MOST_SHARES_TO_A_COUNT * votes[name, True] >= votes[name, False]}
    return _name_of(draft) in decided[key]


def _votes(binding: Binding, item: schema.Margin | schema.Margins) -> Iterator[list[tuple[str, bool]]]:
    """By zone: each margin that shows its unit there, and whether that is counts."""
    problem, count = binding.file.problem, len(binding.zones or ())
    rows = np.arange(0, count, -(-count // _MOST_READ))
    for row in rows[np.argsort(np.arange(len(rows)) % (_MOST_READ // _ENOUGH_VOTES), kind="stable")].tolist():
        other = replace(binding, row=row, is_row_empty=False)
        names = Names({**problem.params, **other.params}, problem.features, Findings(), other.zone)
        with suppress(ProblemError):
            sources = Sources(other, names)
            support, data = sources.read(problem.where, problem.prior, Findings())
            total = None if problem.is_total_free else names.total()
            drafts = Drafter(names, support, data, sources.open_table).drafts(item)
            if own := [(_name_of(one), look_like_counts(one, total)) for one in drafts if _shows_its_unit(one, total)]:
                yield own


def _shows_its_unit(draft: Draft, total: float | None) -> bool:
    summed = Sum.of(draft.typed)
    return summed.amount > 0 and not (total and summed.may_be_shares and summed.rounds_to(total))


def _name_of(draft: Draft) -> str:
    return ", ".join(key.tree.span.text for key in draft.cells.keys)
