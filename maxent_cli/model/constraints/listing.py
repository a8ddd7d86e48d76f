"""A list of constraints, read in three rounds: margins can set the total, and `by` depends on all the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace

from maxent_cli.diagnostics import Findings
from maxent_cli.language.statements import Statement
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import Group
from maxent_cli.model.constraints.plain_copies import plain_claims
from maxent_cli.model.constraints.stating import claims_of
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.loops import Copies
from maxent_cli.model.margins.balance import Balance, balance_of
from maxent_cli.model.margins.stating import MarginStater, Part
from maxent_cli.model.margins.targets import MarginTarget
from maxent_cli.model.margins.units import Units, total_from
from maxent_cli.model.support.storage import Storage
from maxent_cli.problem import schema
from maxent_cli.records import frozen

# A statement's name, and its copies.
Counted = tuple[str | None, Copies]
Item = schema.Margin | schema.Margins | schema.Balance


class ClaimReader:
    """Statements to claims, for as long as their features will fit in memory."""

    def __init__(self, sample: PointScope, storage: Storage, statistics: str) -> None:
        self._sample, self._storage, self._is_quantum = sample, storage, statistics != "boltzmann"

    def of_copies(self, name: str | None, copies: Copies) -> Iterator[Claim]:
        if copies.written.noise and self._is_quantum:
            raise copies.written.span.error("unsupported", "`~ normal` does not go with quantum statistics", "use `+-`")
        claims = plain_claims(copies, name, self._sample) or (
            claim for copy, suffix in copies.with_suffixes() for claim in claims_of(copy, name, suffix, self._sample)
        )
        return map(self._stored, claims)

    def of_statement(self, statement: Statement) -> list[Claim]:
        return [*map(self._stored, claims_of(statement, None, "", self._sample))]

    def _stored(self, claim: Claim) -> Claim:
        for formula in claim.formulas():
            self._storage.expect(formula.tree)
        return claim


@frozen
class Listing:
    units: Units
    groups: tuple[Group, ...] = ()
    # What the groups came from: the claims that were written as statements, and the other items.
    claims: list[Claim] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)

    @property
    def balances(self) -> tuple[Balance, ...]:
        return tuple(part for part in self.parts if isinstance(part, Balance))


def read_list(
    items: Sequence[Counted | Item],
    units: Units,
    reader: ClaimReader,
    findings: Findings,
    *,
    may_set_total: bool,
) -> Listing:
    parts: list[tuple[int, Part]] = []
    names, support, problem = units.reader.names, units.reader.support, units.problem
    for at, item in enumerate(items):
        with findings.gathering():
            if isinstance(item, schema.Balance):
                parts.append((at, balance_of(item, support)))
            elif not isinstance(item, tuple):
                parts += [(at, target) for target in units.reader.read(item)]
    targets = [part for _, part in parts if isinstance(part, MarginTarget)]
    may_set_total &= not (problem.total or problem.given or problem.each is not None)
    if may_set_total and (found := total_from(targets, names, findings)):
        names.total, units = lambda: found[0], replace(units, total_position=found[1])
    groups: list[list[Group]] = [[] for _ in items]
    for at, item in enumerate(items):
        if isinstance(item, tuple):
            with findings.gathering():
                groups[at] += reader.of_copies(*item)
    claims = [group for own in groups for group in own if isinstance(group, Claim)]
    stater = MarginStater(units, support, [part for _, part in parts], claims, findings)
    for at, part in parts:
        with findings.gathering():
            groups[at] += stater.groups(part, reader.of_statement)
    return Listing(units, tuple(group for own in groups for group in own), claims, [part for _, part in parts])
