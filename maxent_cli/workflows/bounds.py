"""`--bounds`: the range that the constraints alone leave each query."""

from contextlib import suppress
from dataclasses import replace

from maxent_cli.backends.answer import Answer
from maxent_cli.diagnostics import Diagnostic, ProblemError
from maxent_cli.language.tree import Node, substitute
from maxent_cli.model.constraints.linear_forms import LinearForm, NotLinear, linear_form
from maxent_cli.model.evaluation.result_scope import SUMMARIES
from maxent_cli.model.model import Model
from maxent_cli.results.solution import Solution


def with_bounds(solution: Solution, answer: Answer) -> Solution:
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
    spelt_out: dict[str, Node] = {}

    def number(part: Node) -> float:
        if any(
            node.kind == "name" and node.word in {*SUMMARIES, *model.queries} - set(model.names.params)
            for node in model.names.nodes(part)
        ):
            raise NotLinear(part)
        return model.names.number(part)

    for name, tree in model.queries.items():
        with suppress(NotLinear):
            form = linear_form(tree := _outside_moments(tree, spelt_out), number)
            if form.first_total:
                total = model.names.total_for(form.first_total)
                form = form.per_unit_of(total).scaled(total)
            inner = [node for _, moment in form.terms for node in model.names.nodes(*moment.args)]
            depends_on_answer = any(node.is_statistic or _is_result(node, model) for node in inner)
            is_conditional = len(form.terms) == 1 and form.terms[0][1].word in ("E", "P")
            if form.terms and (form.is_plain or is_conditional) and not depends_on_answer:
                forms[name], spelt_out[name] = form, tree
    return forms


def _is_result(node: Node, model: Model) -> bool:
    names = model.names
    is_own = names.variables(node.word) or node.word in names.params or node.word in names.features
    return node.kind == "name" and not is_own and (node.word in model.queries or node.word in SUMMARIES)


def _outside_moments(tree: Node, queries: dict[str, Node]) -> Node:
    if tree.kind == "moment" or tree.is_call("observed") or not tree.args:
        return substitute(tree, queries) if tree.kind == "name" else tree
    return Node(
        tree.kind,
        tree.span,
        tuple(_outside_moments(arg, queries) for arg in tree.args),
        tree.word,
        tree.number,
        tree.operators,
    )
