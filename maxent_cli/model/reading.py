"""A problem's constraints, queries and expectations, read against its support with each mistake kept as a finding."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from maxent_cli.diagnostics import Findings, ProblemError, invalid, suggestion
from maxent_cli.language.evaluate import evaluate, numbers
from maxent_cli.language.statements import Statement, parse_statement
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.claims import SPREADS, Claim
from maxent_cli.model.constraints.constraint_set import Group
from maxent_cli.model.constraints.listing import ClaimReader, Counted, Item, Listing, read_list
from maxent_cli.model.constraints.stating import with_observed
from maxent_cli.model.evaluation.judging import finite_numbers
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.evaluation.result_scope import Rehearsal, ResultScope
from maxent_cli.model.loops import Loops
from maxent_cli.model.margins.targets import TargetReader
from maxent_cli.model.margins.units import Units
from maxent_cli.model.model import RatioLimits, Tuning
from maxent_cli.model.queries import QueryCopy, named_queries
from maxent_cli.model.sources.data import Data
from maxent_cli.model.sources.sources import Sources, tree_of
from maxent_cli.model.support.kinds import Endless, Rows, Support
from maxent_cli.model.support.storage import Storage
from maxent_cli.problem import schema
from maxent_cli.problem.nodes import Text
from maxent_cli.problem.validation import ProblemFile

_REHEARSED_OUTCOMES = 1000
_MOST_VALUES_JUDGED = 10**7
_STATUSES = ("infeasible", "no_maximum")
Written = Text | dict[str, Text]


class Reading:
    def __init__(
        self, file: ProblemFile, sources: Sources, names: Names, support: Support, data: Data | None, findings: Findings
    ) -> None:
        self._file, self._problem, self._names = file, file.problem, names
        self._support, self._findings = support, findings
        self._iterables = sources.iterables
        total_position = file.problem.total.position if file.problem.total else None
        self._units = Units(TargetReader(names, support, data, sources.open_targets), file.problem, total_position)
        self._results = ResultScope(names, Rehearsal(self._sample), {})
        self.listing = self._read(self._problem.constraints, may_set_total=True)
        self.constraints, self._units = self.listing.groups, self.listing.units
        self.total_position = self._units.total_position
        self.candidates = self._read(self._problem.candidates, may_set_total=False).groups
        self.query_copies: dict[str, QueryCopy] = {}
        self.queries = self._queries()
        self.expectations = self._expectations()
        self.tuning = self._tuning()
        self.ratio_limits = self._ratio_limits()
        self._check_the_unused()

    @cached_property
    def claimed_trees(self) -> list[Node]:
        """What the constraints that are statements evaluate at each outcome."""
        return _trees_of(self.constraints)

    @cached_property
    def _sample(self) -> PointScope:
        space = self._support.space
        if space.size <= _REHEARSED_OUTCOMES:
            return space.scope
        return space.scope.at(space.points.some(_REHEARSED_OUTCOMES), self._names)

    def rehearse(self, *trees: Node | None) -> None:
        for tree in filter(None, trees):
            with self._findings.gathering():
                numbers(tree, self._sample)

    def _copies(self, written: Written, loops: Loops) -> Counted:
        name, text = next(iter(written.items())) if isinstance(written, dict) else (None, written)
        statement = parse_statement(text.source)
        for loop in statement.loops:
            for hidden in (word for word in loop.names if self._names.variables(word) or word in self._names.features):
                message = f"in this statement `{hidden}` is the value that `for` gives it, not the outcome's"
                self._findings.warn("name-clash", message, loop.span.position, "give the `for` another name")
        return name, loops.copies(statement)

    def _counted(self, items: Sequence[Written | Item]) -> list[Counted | Item]:
        """Every statement is counted before any is spelt out, so that too many are refused at once."""
        loops, counted = Loops(self._iterables), []
        for item in items:
            try:
                counted.append(item if isinstance(item, Item) else self._copies(item, loops))
            except ProblemError as error:
                self._findings.add(*error.diagnostics)
                if error.diagnostics[0].code == "limit":
                    return []
        return counted

    def _read(self, items: Sequence[Written | Item], *, may_set_total: bool) -> Listing:
        reader = ClaimReader(self._sample, Storage(self._support.space), self._problem.statistics)
        return read_list(self._counted(items), self._units, reader, self._findings, may_set_total=may_set_total)

    def _queries(self) -> dict[str, Node]:
        queries, loops = {}, Loops(replace(self._iterables, is_for_results=True))
        for family, text in self._problem.queries.items():
            is_read = False
            with self._findings.gathering():
                for name, tree, copy in named_queries(family, self._copies(text, loops)[1]):
                    if name in queries:
                        hint = "rename one, or let the `for` run over each value once"
                        raise invalid("name-clash", f"two queries are called `{name}`", text.position, hint)
                    numbers(tree, self._results)
                    queries[name], self._results.queries[name] = tree, 0.5
                    self.query_copies |= {name: copy} if copy else {}
                is_read = True
            if not is_read:  # so that the queries which use it add no errors of their own
                self._results.queries[family] = 0.5
        return queries

    def _expectations(self) -> tuple[tuple[str, Statement], ...]:
        written, expectations = self._problem.expect, list[tuple[str, Statement]]()
        if isinstance(written, Text) and written.text not in _STATUSES:
            message = "`expect` is a list of statements, or the word `infeasible` or `no_maximum`"
            self._findings.add(
                *invalid("shape", message, written.position, "put `- ` before each statement").diagnostics
            )
        loops = Loops(self._iterables)
        for item in written if isinstance(written, list) else ():
            with self._findings.gathering():
                name, copies = self._copies(item, loops)
                for statement, suffix in copies.with_suffixes():
                    expectations.append(((name or statement.span.text) + suffix, self._expectation(statement)))
        return tuple(expectations)

    def _expectation(self, statement: Statement) -> Statement:
        statement = with_observed(statement, self._names)
        if statement.noise or statement.claim.kind not in ("compare", "and", "or", "not", "in"):
            word = statement.claim.word
            hint = f"write `expect: {word}`, with no list" if word in _STATUSES else "for example, `P(x = 6) > 0.4`"
            raise statement.span.error("syntax", "an expectation is a comparison", hint)
        for tree in statement.trees:
            numbers(tree, self._results)
        return statement

    def _tuning(self) -> Tuning | None:
        for param, text in self._problem.tune.items():
            with self._findings.gathering():
                at, params = self._file.document["tune"].key_texts[param].position, self._names.params
                if len(self._problem.tune) > 1:
                    raise invalid("unsupported", "`tune` finds one param", at, "`--sweep` can vary another")
                if param not in params:
                    hint = suggestion(param, params) or "declare it under `params`, with a value to start from"
                    raise invalid("unknown-name", f"the problem has no param `{param}`", at, hint)
                if not self._names.number(params[param]):
                    raise invalid("range", f"`tune` keeps the sign of `{param}`, so it needs a start other than 0", at)
                copies = [copy for copy, _ in self._copies(text, Loops(self._iterables))[1].with_suffixes()]
                if copies[1:] or copies[0].tolerance or copies[0].claim.operators != ("=",):
                    raise invalid("syntax", "`tune` takes one equation", text.position, "for example, `chi2 = 40`")
                return Tuning(param, self._expectation(copies[0]).claim)
        return None

    def _ratio_limits(self) -> RatioLimits | None:
        with self._findings.gathering():
            if written := self._problem.weight_ratio:
                least, greatest = (self._names.parse(text) if text else None for text in (written.min, written.max))
                limits = RatioLimits(least, greatest, self._file.position("weight_ratio"))
                self.rehearse(limits.least, limits.greatest)
                return limits
        return None

    def _check_the_unused(self) -> None:
        """Whatever laying out will not evaluate, or would be kept from by the errors found so far."""
        names, support = self._names, self._support
        claims = [group for group in self.constraints if isinstance(group, Claim)]
        self.rehearse(*_trees_of(self.candidates))
        unused = names.features.keys() - names.used
        for name in unused - {node.word for node in names.nodes(*self.claimed_trees)} if unused else ():
            with self._findings.gathering():
                evaluate(names.features[name], self._sample)
        for tree in names.params.values():
            with self._findings.gathering():
                names.level(tree)
        has_errors = any(found.severity == "error" for found in self._findings)
        if (
            has_errors
            or (isinstance(support, Endless | Rows) and not support.is_listed)
            or any(claim.moment for claim in claims)
        ):
            self.rehearse(*self.claimed_trees, support.where, support.prior)
        if has_errors and support.is_listed and len(claims) * support.space.size <= _MOST_VALUES_JUDGED:
            for formula in (formula for claim in claims if claim.kind not in SPREADS for formula in claim.formulas()):
                with self._findings.gathering():
                    finite_numbers(formula.tree, support.space.scope, support.space.present)


def _trees_of(groups: Sequence[Group]) -> list[Node]:
    return [
        tree
        for claim in groups
        if isinstance(claim, Claim)
        for tree in (*(claim.moment.operands if claim.moment else [claim.subject]), claim.condition)
        if tree
    ]


def check_syntax_alone(problem: schema.Problem, findings: Findings) -> None:
    """With no support to resolve names against, slips of syntax can still be reported."""
    items = [*problem.constraints, *problem.candidates, *(problem.expect if isinstance(problem.expect, list) else ())]
    statements = [text for item in items for text in (item.values() if isinstance(item, dict) else [item])]
    for statement in (*statements, *problem.queries.values()):
        with findings.gathering():
            if isinstance(statement, Text):
                parse_statement(statement.source)
    for text in (problem.where, problem.prior):
        with findings.gathering():
            tree_of(text)
