"""A problem file to a model, with every independent error found on the way."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from maxent_cli.diagnostics import Findings, Position, ProblemError, invalid, suggestion
from maxent_cli.language.evaluate import evaluate, numbers
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.statements import Statement, parse_statement
from maxent_cli.language.tree import Node
from maxent_cli.model.claims import Claim, claims_of, with_observed
from maxent_cli.model.combinations import refuse_clashing_keys, refuse_clashing_names, refuse_doubly_fixed
from maxent_cli.model.constraints import ConstraintSet, Group
from maxent_cli.model.data import Data
from maxent_cli.model.loops import Loops
from maxent_cli.model.margins import MarginBuilder
from maxent_cli.model.model import Model, RatioLimits
from maxent_cli.model.names import Names, PointScope
from maxent_cli.model.results import Rehearsal, ResultScope
from maxent_cli.model.shelf import Shelf, TableSpec, mentioned_names
from maxent_cli.model.spreads import with_spreads_centred
from maxent_cli.model.support import Support, table_support, variable_support
from maxent_cli.problem import schema
from maxent_cli.problem.nodes import Text
from maxent_cli.problem.validation import ProblemFile
from maxent_cli.tables.table import Table

_REHEARSED_OUTCOMES = 1000
Written = Text | dict[str, Text] | schema.Margin


def build_model(
    file: ProblemFile, shelf: Shelf, params: Mapping[str, Text], support: str | None = None, data: str | None = None
) -> Model:
    """`params` override the file's, and `support` and `data` are tables that replace its own."""
    return _Builder(file, shelf, params, support, data).model()


class _Builder:
    def __init__(
        self, file: ProblemFile, shelf: Shelf, params: Mapping[str, Text], support: str | None, data: str | None
    ) -> None:
        self._file, self._problem, self._shelf = file, file.problem, shelf
        self._support_path, self._data_path = support, data
        self._findings = Findings()
        self._findings.add(*file.errors)
        for name in params.keys() - self._problem.params.keys():
            hint = suggestion(name, self._problem.params) or "declare it under `params`"
            raise invalid(
                "unknown-name", f"the problem has no param `{name}`", Position(file.document.position.file), hint
            )
        self._names = Names({**self._problem.params, **params}, self._problem.features, self._findings)
        self._data: Data | None = None

    def model(self) -> Model:
        problem, findings = self._problem, self._findings
        refuse_clashing_keys(self._file, findings)
        try:
            support = self._support
            total = self._names.total()
        except ProblemError as error:
            findings.add(*error.diagnostics)
            self._check_syntax_alone()
            findings.raise_errors()
            raise
        constraints, candidates = self._constraints(problem.constraints), self._constraints(problem.candidates)
        queries, expectations = self._queries_and_expectations()
        limits = self._ratio_limits()
        self._check_the_unused(constraints)
        findings.raise_errors()
        both = with_spreads_centred(ConstraintSet(constraints + candidates), support.space, findings)
        both = self._regularized(both)
        stated = replace(both, groups=both.groups[: len(constraints)], covered=both.covered[: len(constraints)])
        offered = replace(both, groups=both.groups[len(constraints) :], covered=both.covered[len(constraints) :])
        refuse_doubly_fixed(stated, support.space)
        total_position = problem.total.position if problem.total else None
        return Model(
            self._names, support, stated, offered, queries, expectations, self._data,
            total, total_position, limits, problem.statistics, tuple(findings),
        )  # fmt: skip

    def _tree(self, text: Text | None) -> Node | None:
        return parse_expression(text.source) if text else None

    @cached_property
    def _mentioned(self) -> list[str]:
        return mentioned_names(self._file)

    def _open(self, spec: TableSpec, wanted: Sequence[str] | None = None, replacement: str | None = None) -> Table:
        table = self._shelf.open(spec, self._file, self._mentioned if wanted is None else wanted, replacement)
        if wanted is None:
            table.preload([column for name in self._mentioned if name in table.names and (column := name)])
        return table

    @cached_property
    def _support(self) -> Support:
        problem, names, position = self._problem, self._names, self._file.position("support")
        if isinstance(problem.support, dict) and self._support_path:
            raise invalid("usage", "`--support` replaces a table, but this support is made of variables", position)
        table = (
            None if isinstance(problem.support, dict) else self._open(problem.support, replacement=self._support_path)
        )
        where, prior = self._tree(problem.where), self._tree(problem.prior)
        self._data = self._open_data(table, prior)
        if self._data:
            names.observed = self._data.observed
        variables = [*(table.names if table else problem.support), *(text.text for text in problem.given or ())]  # type: ignore[misc]
        refuse_clashing_names(self._file, variables)
        names.variables = frozenset(variables).__contains__
        if problem.total:
            names.total = lambda: None
            total = names.amount(problem.total, "`total`", may_be_zero=False)
            names.total = lambda: total
        if table is None:
            return variable_support(
                self._file.document["support"], problem.given or [], self._data, names, where, prior
            )
        if self._data and self._data.table is not table:
            self._data.counterpart = lambda name: table.column(found) if (found := table.find(name)) else None
        support = table_support(table, names, where, prior, position)
        if not problem.total:
            names.total = cache(lambda: _prior_sum(support))
        return support

    def _open_data(self, support: Table | None, prior: Node | None) -> Data | None:
        written, position = self._problem.data, self._file.position("data")
        section = written if isinstance(written, schema.Data) else schema.Data.model_construct(table=written)
        where, weight = self._tree(section.where), self._tree(section.weight)
        if section.table is not None or self._data_path:
            return Data(self._open(section, replacement=self._data_path), where, weight, self._names, position)
        if support is None and written is not None:
            raise invalid("missing-key", "`data` needs a `table`, since the support is not one", position)
        if unused := section.sheet or section.encoding:
            raise invalid("ignored-key", "`sheet` and `encoding` go with a `table`", unused.position)
        return Data(support, where, weight or prior, self._names, position) if support else None

    @cached_property
    def _sample(self) -> PointScope:
        space = self._support.space
        return (
            space.scope
            if space.size <= _REHEARSED_OUTCOMES
            else PointScope(self._names, space.points.some(_REHEARSED_OUTCOMES))
        )

    def _copies(self, written: Text | dict[str, Text], so_far: int) -> list[tuple[Statement, str | None, str]]:
        name, text = next(iter(written.items())) if isinstance(written, dict) else (None, written)
        loops = Loops(self._names, self._support, self._open)
        return [(copy, name, suffix) for copy, suffix in loops.copies(parse_statement(text.source), so_far)]

    def _constraints(self, items: Sequence[Written]) -> tuple[Group, ...]:
        groups: list[Group] = []
        for item in items:
            with self._findings.gathering():
                if isinstance(item, schema.Margin):
                    groups += MarginBuilder(self._names, self._support, self._data, self._open, self._findings).build(
                        item
                    )
                    continue
                for statement, name, suffix in self._copies(item, len(groups)):
                    for claim in claims_of(statement, name, suffix, self._sample):
                        if claim.sigma and self._problem.statistics != "boltzmann":
                            raise claim.span.error(
                                "unsupported", "`~ normal` does not go with quantum statistics", "use `+-`"
                            )
                        groups.append(claim)
        return tuple(groups)

    def _queries_and_expectations(self) -> tuple[dict[str, Node], tuple[tuple[str, Statement], ...]]:
        problem, queries, expectations = self._problem, {}, list[tuple[str, Statement]]()
        scope = ResultScope(self._names, Rehearsal(self._sample), {})
        for name, text in problem.queries.items():
            with self._findings.gathering():
                numbers(tree := parse_expression(text.source), scope)
                queries[name] = tree
            scope.queries[name] = 0.5
        if isinstance(problem.expect, Text) and problem.expect.text not in ("infeasible", "no_maximum"):
            message = "`expect` is a list of statements, or the word `infeasible` or `no_maximum`"
            self._findings.add(
                *invalid("shape", message, problem.expect.position, "put `- ` before each statement").diagnostics
            )
        for item in problem.expect if isinstance(problem.expect, list) else ():
            with self._findings.gathering():
                for statement, given_name, suffix in self._copies(item, len(expectations)):
                    statement = with_observed(statement, self._names)
                    if statement.noise or statement.claim.kind not in ("compare", "and", "or", "not", "in"):
                        raise statement.span.error(
                            "syntax", "an expectation is a comparison", "for example, `P(x = 6) > 0.4`"
                        )
                    for tree in statement.trees:
                        numbers(tree, scope)
                    expectations.append(((given_name or statement.span.text) + suffix, statement))
        return queries, tuple(expectations)

    def _ratio_limits(self) -> RatioLimits | None:
        with self._findings.gathering():
            if written := self._problem.weight_ratio:
                return RatioLimits(
                    self._tree(written.min), self._tree(written.max), self._file.position("weight_ratio")
                )
        return None

    def _check_the_unused(self, constraints: tuple[Group, ...]) -> None:
        """Whatever laying out will not evaluate, or would be kept from by the errors found so far."""
        names, findings = self._names, self._findings
        claims = [group for group in constraints if isinstance(group, Claim)]
        trees = [
            tree
            for claim in claims
            for tree in (*(claim.moment.operands if claim.moment else [claim.subject]), claim.condition)
            if tree
        ]
        has_errors = any(found.severity == "error" for found in findings)
        must_check = has_errors or self._support.intervals or any(claim.moment for claim in claims)
        for tree in (*trees, self._support.where, self._support.prior) if must_check else ():
            with findings.gathering():
                if tree:
                    numbers(tree, self._sample)
        reached = names.used | {node.word for node in names.nodes(*trees)}
        for name in names.features.keys() - reached:
            with findings.gathering():
                evaluate(names.features[name], self._sample)
        for tree in names.params.values():
            with findings.gathering():
                names.level(tree)
        is_written = self._problem.data is not None or self._data_path
        observes = any(node.is_call("observed") for node in names.nodes(*trees))
        if is_written and self._data and self._support.table and not (self._data.was_used or observes or has_errors):
            hint = "use it through `observed`, or remove it"
            findings.add(*invalid("ignored-key", "nothing uses `data`", self._data.position, hint).diagnostics)

    def _regularized(self, constraints: ConstraintSet) -> ConstraintSet:
        written, position = self._problem.regularize, self._file.position("regularize")
        if written is None:
            return constraints
        covered = tuple(group.is_observed and not self._is_intercept(group) for group in constraints.groups)
        if not any(covered) or self._data is None:
            hint = "it covers the targets that are `observed`, except a conditional model's on the outcome alone"
            raise invalid("ignored-key", "`regularize` has nothing to cover", position, hint)
        l1, l2 = (
            self._names.amount(text, "a penalty") / self._data.total if text else 0.0
            for text in (written.l1, written.l2)
        )
        return replace(constraints, l1=l1, l2=l2, covered=covered)

    def _is_intercept(self, group: Group) -> bool:
        support = self._support
        trees = (
            [formula.tree for formula in group.formulas()]
            if isinstance(group, Claim)
            else [key.tree for key in group.cells.keys]
        )
        return bool(support.given) and set(self._names.variables_in(support.space.points, *trees)) <= set(
            support.variables
        )

    def _check_syntax_alone(self) -> None:
        """With no support to resolve names against, slips of syntax can still be reported."""
        problem = self._problem
        items = [
            *problem.constraints,
            *problem.candidates,
            *(problem.expect if isinstance(problem.expect, list) else ()),
        ]
        statements = [
            text
            for item in items
            for text in (item.values() if isinstance(item, dict) else [item])
            if isinstance(text, Text)
        ]
        for text in (*statements, *problem.queries.values()):
            with self._findings.gathering():
                parse_statement(text.source)


def _prior_sum(support: Support) -> float | None:
    if support.prior is None:
        return float(support.space.size)
    total = float(np.sum(support.space.points.flat(numbers(support.prior, support.space.scope))))
    return total if 0 < total < math.inf else None
