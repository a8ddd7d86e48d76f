"""The soak's generators. To add one, write a function from a seed to a `Case` and list it here."""

from collections.abc import Callable
from typing import NamedTuple

from tests.soak.case import Case
from tests.soak.families import conditional, densities, exact, far_tails, junction_trees, noisy_margins, planted_tables


class Family(NamedTuple):
    name: str
    # Relative to the others. Keep the whole at about 35 ms a problem.
    share: float
    generate: Callable[[int], Case]


FAMILIES = [
    Family("small", 50, exact.small),
    Family("rare-events", 10, exact.rare_event),
    Family("condensates", 3, exact.condensate),
    Family("planted-tables", 10, planted_tables.planted),
    Family("table-conflicts", 2, planted_tables.conflict),
    Family("far-tails", 6, far_tails.far_tail),
    Family("noisy-margins", 7, noisy_margins.noisy_margins),
    Family("junction-trees", 8, junction_trees.grid),
    Family("conditional", 6, conditional.conditional),
    Family("densities", 6, densities.density),
]
