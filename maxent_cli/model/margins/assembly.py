"""Margins and `balance` in the light of the whole problem: its total, and what else it says of the `by` groups."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from maxent_cli.diagnostics import Findings, Position
from maxent_cli.language.statements import Statement
from maxent_cli.language.writing import write_number
from maxent_cli.model.binding import Binding
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import Group
from maxent_cli.model.margins.balance import Balance, balance_of
from maxent_cli.model.margins.building import Margin, margin_of, prior_shares
from maxent_cli.model.margins.cells import Cells
from maxent_cli.model.margins.drafts import Draft, Drafter
from maxent_cli.model.margins.sizes import cells_of_groups, is_about_sizes, sets_sizes, stating_sizes
from maxent_cli.model.margins.statements import CellStatements, Share, equal, is_in, moment, span_of
from maxent_cli.model.margins.units import SHARES, Amounts, Units, look_like_counts, may_miss_the_total, sum_of_counts
from maxent_cli.model.margins.zone_units import has_counts_by_zone
from maxent_cli.model.sources.under_prior import under_prior
from maxent_cli.problem import schema
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats

Item = schema.Margin | schema.Margins | schema.Balance
Part = Draft | Balance


@frozen
class Others:
    """The constraints beside one."""

    margins: Sequence[Draft]
    claims: Sequence[Claim]


class Assembly:
    def __init__(self, binding: Binding, drafter: Drafter, findings: Findings) -> None:
        self._binding, problem = binding, binding.file.problem
        self._problem, self._drafter, self._findings = problem, drafter, findings
        self._names, self._support = drafter.names, drafter.support
        # Where the total is written, or the margin that it was taken from.
        self.total_position = problem.total.position if problem.total else None
        # Whether a cell can be stored as no more than its indicator, with a known share of the whole.
        self._has_plain_cells = not (problem.same_ratio or problem.is_total_free)

    def parts(self, item: Item) -> list[Part]:
        if isinstance(item, schema.Balance):
            return [balance_of(item, self._drafter.support)]
        return [self._with_unit_of_zones(item, draft) for draft in self._drafter.drafts(item)]

    def _with_unit_of_zones(self, item: schema.Margin | schema.Margins, draft: Draft) -> Draft:
        if self._binding.zone is None or not self._may_miss_the_total(draft):
            return draft
        return replace(draft, are_counts=has_counts_by_zone(self._binding, item, draft))

    def _with_own_unit(self, draft: Draft) -> Draft:
        """Only now is a total known that another margin sets."""
        if self._binding.zone is not None or not self._may_miss_the_total(draft):
            return draft
        return replace(draft, are_counts=look_like_counts(draft, self._stated_total()))

    def _may_miss_the_total(self, draft: Draft) -> bool:
        return self.total_position is not None and may_miss_the_total(draft, self._stated_total())

    def _stated_total(self) -> float | None:
        return None if self._problem.is_total_free else self._names.total()

    def learn_total(self, parts: Iterable[Part]) -> None:
        """From the first margin of counts, unless the problem has its own. The exact ones come first."""
        problem = self._problem
        if problem.total or problem.given or problem.each is not None:
            return
        drafts = [part for part in parts if isinstance(part, Draft)]
        for draft in sorted(drafts, key=lambda draft: bool(draft.by or draft.within or draft.sigma)):
            if total := sum_of_counts(draft):
                self._names.total, self.total_position = lambda: total, draft.position
                message = f"the total is taken to be {write_number(total, 12)}, the sum of this margin's counts"
                self._findings.note("total-from-margin", message, draft.position)
                return

    def groups(self, part: Part, others: Others, claims_of: Callable[[Statement], list[Claim]]) -> list[Group]:
        """`claims_of` reads a statement as if the user had written it."""
        groups: list[Group] = []
        for each in self._spelt_out(part, others):
            if isinstance(each, Margin):
                groups.append(each)
                continue
            statement, whole = each if isinstance(each, Share) else (each, 1.0)
            groups += [replace(_as_cell(claim, part), reported_units=whole) for claim in claims_of(statement)]
        return groups

    def _spelt_out(self, part: Part, others: Others) -> list[Margin | Share | Statement]:
        if isinstance(part, Balance):
            keeping = [] if self._are_constrained(part.groups, others) else self._keeping(part.groups, part.position)
            problem = self._problem
            has_others = problem.constraints[1:] or problem.candidates or problem.weight_ratio or problem.same_ratio
            return [*part.statements(is_alone=not has_others), *keeping]
        if part.cells.context_keys:
            assert part.seen is not None
            return [margin_of(part, Amounts(part.seen, np.ones(len(part.seen))), np.ones(1), are_the_priors=False)]
        statements = CellStatements(part := self._with_own_unit(part))
        if self._problem.is_total_free and part.are_counts:
            return [*statements.as_totals()]
        sizes, are_kept, are_known = self._sizes(part, others)
        found = self._units(part).amounts(part, sizes)
        if are_kept and part.is_by_group and sum_of_counts(part) and np.ptp(found.wholes / sizes[part.group_of]) > 1:
            message = (
                "these counts give only the shares inside each group: with `by`, the groups keep the prior's sizes"
            )
            self._findings.note("rescaled", message, part.position, "to set their sizes too, list them under `margin`")
        if part.patchy and not np.isin(found.wholes, SHARES).all():
            message = "these counts give only the shares among the rows that have a value: the others take weight too"
            hint = "to have the weights sum to these counts, leave those rows out with `where`"
            self._findings.note("rescaled", message, part.position, hint)
        binding = (sizes[part.group_of] > 0) & part.is_binding(found.amounts)
        bounded = np.flatnonzero((sizes[part.group_of] > 0) & part.typed.suppressed).tolist()
        keeping = self._keeping(part.groups, part.position) if part.groups and are_kept else []
        if not (are_known and self._has_plain_cells) or part.patchy:
            cells = sorted([*np.flatnonzero(binding).tolist(), *bounded])
            return [*statements.as_shares(found, cells), *keeping]
        margin = margin_of(part, found, sizes, are_the_priors=are_kept)
        holds_sizes = not (part.within or part.sigma or bounded)
        return [margin, *statements.as_shares(found, bounded), *([] if holds_sizes else keeping)]

    def _units(self, draft: Draft) -> Units:
        if self._problem.is_total_free:
            return Units(sum_of_counts(draft), None, False, self._findings)
        is_from_margin = self.total_position is not None and not self._problem.total
        return Units(self._names.total(), self.total_position, is_from_margin, self._findings)

    def _sizes(self, draft: Draft, others: Others) -> tuple[Floats, bool, bool]:
        """Each group's share, then 0; whether those are to be kept from the prior; and whether they will hold."""
        if draft.groups is None:
            return np.array([1.0, 0.0]), False, True
        if self._has_plain_cells and (stating := stating_sizes(others.margins, draft.groups)):
            found = self._units(stating).amounts(stating, np.array([1.0, 0.0]))
            shares = np.append(found.amounts / found.wholes, 0)[cells_of_groups(stating, draft.groups)]
            return np.append(shares, 0), False, True
        are_kept = not self._are_constrained(draft.groups, others)
        return np.append(prior_shares(draft.groups, self._support, draft.position).amounts, 0), are_kept, are_kept

    def _are_constrained(self, groups: Cells, others: Others) -> bool:
        return any(sets_sizes(other, groups, self._support) for other in others.margins) or any(
            is_about_sizes(claim, groups, self._support) for claim in others.claims
        )

    def _keeping(self, groups: Cells, position: Position) -> list[Margin | Statement]:
        """That each group keeps its share of the prior."""
        if self._has_plain_cells:
            return [prior_shares(groups, self._support, position)]
        spans = [span_of(name, position) for name in groups.names(slice(None))]
        shares = [
            moment("P", event) for at, span in enumerate(spans) if (event := is_in(groups, at, slice(None), span))
        ]
        return [Statement(equal(share, under_prior(share)), share.span) for share in shares]


def _as_cell(claim: Claim, part: Part) -> Claim:
    return replace(claim, is_cell=True, is_observed=claim.is_observed and isinstance(part, Draft) and part.is_observed)
