"""Statements as claims about one moment each."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, Span, call, walk
from maxent_cli.language.writing import write
from maxent_cli.model.constraints.claims import Claim, Origin
from maxent_cli.model.constraints.linear_forms import LinearForm, NotLinear, added, has_moment, linear_form
from maxent_cli.model.constraints.rewriting import MIRRORED, multiplied_out, refuse_quantiles
from maxent_cli.model.evaluation.judging import require_event
from maxent_cli.model.evaluation.measures import events_of
from maxent_cli.model.evaluation.names import Names, PointScope

_INSTEAD = {
    "and": "make each a list item of its own",
    "in": "an interval is written `4 <= E[x] <= 5`",
}


def with_observed(statement: Statement, names: Names) -> Statement:
    """`M = observed` as `M = observed(M)`."""
    sides = statement.claim.args if statement.claim.kind == "compare" else (statement.claim,)
    is_used = any(node.kind == "name" and node.word == "observed" for tree in statement.trees for node in walk(tree))
    if not is_used or "observed" in names.params or "observed" in names.features:
        return statement
    subjects = [side for side in sides if has_moment(side)]
    if len(subjects) != 1:
        raise statement.span.error(
            "syntax", "`observed` alone stands for the moment on the other side", "write `observed(E[x])`"
        )
    outside = {
        node for tree in statement.trees for node in walk(tree) if node.kind == "moment" and _mentions_observed(node)
    }
    return statement if outside else statement.bound({"observed": call("observed", subjects[0])})


def _mentions_observed(moment: Node) -> bool:
    """Inside a moment, the word is a variable."""
    return any(node.kind == "name" and node.word == "observed" for node in walk(moment))


def claims_of(statement: Statement, name: str | None, suffix: str, scope: PointScope) -> Iterator[Claim]:
    """One claim for each link of the statement. `scope` holds a few outcomes, to check conditions on."""
    for link, claim in enumerate(_links(statement, name, suffix, scope)):
        yield replace(claim, origin=Origin(statement, link, "" if name else suffix))


def _links(statement: Statement, name: str | None, suffix: str, scope: PointScope) -> Iterator[Claim]:
    names = scope.names
    statement = with_observed(statement, names)
    claim, span = statement.claim, statement.span
    for event in (
        event for node in walk(claim, into_observed=False) if node.kind == "moment" for event in events_of(node)
    ):
        require_event(event, scope)
    whole_name = (name or span.text) + suffix
    if statement.noise:
        mean, sigma = map(names.number, statement.noise)
        if sigma <= 0:
            raise statement.noise[1].span.error(
                "range", "the sd of a noisy measurement must be above 0", "for an exact one, write `=`"
            )
        if not (form := _form(claim, names)).is_plain:
            raise claim.span.error("not-linear", "`~ normal` takes a linear mix of plain `E`, `P` and `Total` terms")
        yield replace(_claim(whole_name, span, form, mean, mean, names), sigma=sigma)
        return
    if claim.kind != "compare" or "!=" in claim.operators:
        example = "write `=` in place of the `:`" if name and claim.kind == "number" else "for example, `E[x] = 4.8`"
        hint = _INSTEAD.get(claim.kind, example)
        raise span.error("syntax", "a constraint sets a moment with `=`, `<=` or `>=`", hint)
    refuse_quantiles(claim)
    if links := multiplied_out(statement, scope):
        for link in links:
            own_name = name if len(links) == 1 else f"{name} ({link.text})" if name else link.text
            yield from (replace(own, divisor=link.divisor) for own in _links(link.statement, own_name, suffix, scope))
        return
    forms = [_form(side, names) for side in claim.args]
    directions = {symbol[0] for symbol in claim.operators}
    if [bool(form.terms) for form in forms] == [False, True, False] and directions in ({"<"}, {">"}):
        low, high = (forms[0].offset, forms[2].offset)[:: 1 if directions == {"<"} else -1]
        yield _claim(whole_name, span, forms[1], low, high, names)
        return
    slack = names.number(statement.tolerance) if statement.tolerance else 0.0
    if slack < 0:
        raise span.error("range", "the amount after `+-` must be at least 0")
    for symbol, (left, right), sides in zip(claim.operators, pairwise(forms), pairwise(claim.args), strict=True):
        link_name = whole_name
        if len(forms) > 2:
            text = f"{write(sides[0])} {symbol} {write(sides[1])}"
            link_name = (f"{name} ({text})" if name else text) + suffix
        if not left.terms:
            left, right, symbol = right, left, MIRRORED[symbol]
        low = -math.inf if symbol[0] == "<" else right.offset - slack
        high = math.inf if symbol[0] == ">" else right.offset + slack
        found = _claim(link_name, span, added(left, LinearForm(right.terms, 0).scaled(-1)), low, high, names)
        observed = [side.args[0] for side in sides if side.is_call("observed")] if low == high else []
        yield replace(found, is_observed=True, is_met_by_data=observed[0] in sides) if observed else found


def _form(tree: Node, names: Names) -> LinearForm:
    try:
        form = linear_form(tree, lambda part: names.number(part, may_be_infinite=True))
    except NotLinear as error:
        hint = "moments may be added and scaled; for a quantile q at level a, write `P(x <= q) = a`"
        raise error.node.span.error(
            "not-linear", f"`{error.node.span.text}` is not linear in the probabilities", hint
        ) from None
    if form.terms and not all(math.isfinite(number) for number in (form.offset, *(weight for weight, _ in form.terms))):
        raise tree.span.error("undefined", f"`{tree.span.text}` has a part that is infinite")
    return form


def _claim(name: str, span: Span, form: LinearForm, low: float, high: float, names: Names) -> Claim:
    if not form.terms:
        raise span.error(
            "syntax", "this says nothing about the distribution", "a constraint needs a moment, such as `E[x]`"
        )
    if low == math.inf or high == -math.inf:
        raise span.error("undefined", "the target is infinite")
    if low > high:
        raise span.error("range", "this interval is empty: its lower end is above its upper end")
    low, high = low - form.offset, high - form.offset
    if form.is_plain and form.first_total:
        total = names.total_for(form.first_total)
        return Claim(name, span, form.per_unit_of(total).feature(), low, high, total=total)
    if form.is_plain:
        return Claim(name, span, form.feature(), low, high)
    weight, moment = next(term for term in form.terms if not LinearForm((term,), 0).is_plain)
    if weight == 0 or (form.terms[1:] and any(term.word in ("lambda", "Corr") for _, term in form.terms)):
        raise _must_stand_alone(moment, "only means, variances and covariances can be mixed")
    if form.terms[1:]:
        return _mix(Claim(name, span, moment.args[0], low, high, moment=moment), form)
    if moment.word == "lambda" and low != high:
        raise span.error("syntax", "a multiplier is fixed with `=`")
    low, high = sorted((low / weight, high / weight))
    return Claim(name, span, moment.args[0], low, high, condition=moment.condition, moment=moment)


def _mix(claim: Claim, form: LinearForm) -> Claim:
    weights, moments = zip(*form.terms, strict=True)
    if spreads := [moment for moment in moments if moment.word == "SD"]:
        if len(spreads) == 1 and all(moment.word in ("SD", "E", "P") for moment in moments) and all(weights):
            return replace(claim, mix=form)
        has_offset = any(end and math.isfinite(end) for end in (claim.low, claim.high))
        if has_offset or not len(spreads) == len(moments) == 2 or weights[0] * weights[1] >= 0:
            raise _must_stand_alone(spreads[0], "or against fixed means, or a multiple of one other `SD`")
        squares = ((weight * abs(weight), replace(moment, word="Var")) for weight, moment in form.terms)
        return replace(claim, mix=LinearForm(tuple(squares), 0.0))
    if all(moment.word in ("E", "P") and moment.condition == moments[0].condition for moment in moments):
        whole = replace(moments[0], args=(form.feature(), moments[0].args[-1]), word="E")
        return replace(claim, subject=whole.args[0], condition=whole.condition, moment=whole)
    if form.first_total:
        raise _must_stand_alone(
            claim.moment or moments[0], "a `Total` mixes only with plain `E`, `P` and `Total` terms"
        )
    return replace(claim, mix=form)


def _must_stand_alone(moment: Node, hint: str) -> ProblemError:
    return moment.span.error("not-linear", f"`{moment.span.text}` must stand alone, against constants", hint)
