"""A list of constraints, read in three rounds: margins can set the total, and `by` depends on all the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from maxent_cli.diagnostics import Findings
from maxent_cli.language.statements import Statement
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import Group
from maxent_cli.model.loops import Copies
from maxent_cli.model.margins.assembly import Assembly, Item, Others, Part
from maxent_cli.model.margins.balance import Balance
from maxent_cli.model.margins.drafts import Draft

# A statement's name, and its copies.
Counted = tuple[str | None, Copies]
ClaimReader = Callable[[Statement, str | None, str], list[Claim]]


@dataclass(frozen=True)
class Listing:
    groups: tuple[Group, ...] = ()
    # What the groups came from: the claims that were written as statements, and the other items.
    claims: list[Claim] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)

    @property
    def balances(self) -> tuple[Balance, ...]:
        return tuple(part for part in self.parts if isinstance(part, Balance))


def read_list(
    items: Sequence[Counted | Item],
    assembly: Assembly,
    claims_of: ClaimReader,
    findings: Findings,
    *,
    may_set_total: bool,
) -> Listing:
    parts: list[tuple[int, Part]] = []
    for at, item in enumerate(items):
        with findings.gathering():
            parts += [] if isinstance(item, tuple) else [(at, part) for part in assembly.parts(item)]
    if may_set_total:
        assembly.learn_total(part for _, part in parts)
    groups: list[list[Group]] = [[] for _ in items]
    for at, item in enumerate(items):
        if isinstance(item, tuple):
            with findings.gathering():
                for statement, suffix in item[1].with_suffixes():
                    groups[at] += claims_of(statement, item[0], suffix)
    claims = [group for own in groups for group in own if isinstance(group, Claim)]
    for at, part in parts:
        margins = [other for _, other in parts if isinstance(other, Draft) and other is not part]
        with findings.gathering():
            groups[at] += assembly.groups(part, Others(margins, claims), lambda each: claims_of(each, None, ""))
    return Listing(tuple(group for own in groups for group in own), claims, [part for _, part in parts])
