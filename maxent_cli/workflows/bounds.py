"""`--bounds`: the range that the constraints alone leave each query."""

from contextlib import suppress
from dataclasses import replace

from maxent_cli.backends.answer import Answer
from maxent_cli.diagnostics import Diagnostic, ProblemError
from maxent_cli.language.tree import Node, rewritten
from maxent_cli.language.uses import uses
from maxent_cli.model.constraints.linear_forms import LinearForm, NotLinear, linear_form
from maxent_cli.model.model import Model
from maxent_cli.results.solution import Solution


def with_bounds(solution: Solution, answer: Answer) -> Solution:
    """The solution with the range of each query that has one, and a warning for any that is not established."""
    queries, remarks = dict(solution.queries), []
    for name, form in _linear_queries(answer.model).items():
        found = None
        with suppress(ProblemError):
            # About one centre, a floor on a spread allows more than it should.
            found = None if answer.model.constraints.floors else answer.range_of(form)
        if found:
            queries[name] = replace(queries[name], low=found[0], high=found[1])
        elif queries[name].value is not None:
            message = f"the bounds of `{name}` could not be established"
            remarks.append(Diagnostic("warning", "no-bounds", message, answer.model.queries[name].span.position))
    return replace(solution, queries=queries, diagnostics=(*solution.diagnostics, *remarks))


def _linear_queries(model: Model) -> dict[str, LinearForm]:
    """The queries that bounds apply to: linear mixes, and single conditional moments."""
    forms: dict[str, LinearForm] = {}

    def number(part: Node) -> float:
        if uses(part).results:
            raise NotLinear(part)
        return model.env.number(part)

    def spelt_out(node: Node) -> Node | None:
        """An earlier query as its own tree, outside the moments."""
        if node.kind == "query" and node.word in forms:
            return rewritten(model.queries[node.word], spelt_out)
        if node.kind == "moment" and not uses(*node.args).results:
            return model.env.bind_inside(node)
        return node if node.is_statistic or node.is_call("observed") else None

    for name, tree in model.queries.items():
        with suppress(NotLinear):
            form = linear_form(rewritten(tree, spelt_out), number)
            if form.first_total:
                total = float(model.env.total_for(form.first_total))
                form = form.per_unit_of(total).scaled(total)
            depends_on_answer = uses(*(arg for _, moment in form.terms for arg in moment.args)).results
            is_conditional = len(form.terms) == 1 and form.terms[0][1].word in ("E", "P")
            if form.terms and (form.is_plain or is_conditional) and not depends_on_answer:
                forms[name] = form
    return forms
