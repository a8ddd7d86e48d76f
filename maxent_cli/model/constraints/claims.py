"""Statements as claims about one moment each, and the features that they give the solver."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Final, NamedTuple

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, Span, call, guarded, minus, walk
from maxent_cli.language.writing import write
from maxent_cli.model.constraints.linear_forms import LinearForm, NotLinear, added, has_moment, linear_form
from maxent_cli.model.constraints.rewriting import MIRRORED, multiplied_out, refuse_quantiles
from maxent_cli.model.evaluation.judging import require_event
from maxent_cli.model.evaluation.measures import Measure, events_of
from maxent_cli.model.evaluation.names import Names, PointScope

SPREADS = ("Var", "SD", "Cov", "Corr")
_INSTEAD = {
    "and": "make each a list item of its own",
    "in": "an interval is written `4 <= E[x] <= 5`",
}


class Formula(NamedTuple):
    """One column of the feature matrix, and the interval for its mean."""

    tree: Node
    low: float
    high: float


class Origin(NamedTuple):
    """Enough to state a claim again, when the numbers that it reads have changed."""

    statement: Statement
    link: int
    # The end of the claim's name that shows the values of a `for`, unless the user named it.
    suffix: str


# Immutable in the way that `Node` is.
@dataclass(slots=True, unsafe_hash=True)
class Claim:
    """low ≤ E[subject | condition] / unit ≤ high, or the square root of that for `SD`."""

    name: Final[str]
    span: Final[Span]
    subject: Final[Node]
    low: Final[float]
    high: Final[float]
    sigma: Final[float] = 0.0
    condition: Final[Node | None] = None
    # The moment as written, for a claim that is not a linear mix.
    moment: Final[Node | None] = None
    unit: Final[float] = 1.0
    is_observed: Final[bool] = False
    # The constraints that fix the means which `subject` is centred on.
    needs: Final[tuple[int, ...]] = ()
    # For a claim about `Total[subject]`: the total, by which `low`, `high` and `sigma` exceed the mean's.
    total: Final[float | None] = None
    # A mix that is not linear until other constraints have fixed its means and its conditions' probabilities.
    mix: Final[LinearForm | None] = None
    # For a floor on a spread whose mean is free: the centre that `subject` is taken about, for now.
    free_centre: Final[float | None] = None
    # For a ratio that was multiplied out: a feature whose mean must not be 0, and the sign it must have, if any.
    divisor: Final[tuple[Node, float] | None] = None
    # The moment to report, where `moment` is another that is 0 together with it.
    reported: Final[Node | None] = None
    origin: Final[Origin | None] = None
    # Whether it is one of those that a margin or `balance` stands for.
    is_cell: Final[bool] = False
    # What a share of 1 comes to in the units of that margin's target, in which it is reported.
    reported_units: Final[float] = 1.0

    @property
    def label(self) -> str:
        """Its name or, for a copy made by `for`, the statement with the values in place."""
        if not (self.origin and self.origin.suffix):
            return self.name
        statement, text = self.origin.statement, self.name.removesuffix(self.origin.suffix)
        label = _written(statement) if text == statement.span.text else text
        # A `sum` has been spelt out by now, and may run to pages.
        return label if len(label) <= 2 * len(self.name) else self.name

    @property
    def operand(self) -> Node:
        return self.moment.args[0] if self.moment else self.subject

    @property
    def kind(self) -> str:
        return "mix" if self.mix else self.moment.word if self.moment else "E"

    @property
    def quantity(self) -> str:
        if self.moment:
            return write(self.moment)
        if self.total is not None:
            return write(Node("moment", self.span, (self.subject,), "Total"))
        is_event = self.subject.kind in ("compare", "in", "and", "or", "not")
        return f"P({write(self.subject)})" if is_event else f"E[{write(self.subject)}]"

    def as_mean(self, value: float) -> float:
        if self.total is not None:
            return value / self.total
        return math.copysign(value * value, value) if self.kind == "SD" else value * self.unit

    def as_stated(self, mean: float) -> float:
        if self.total is not None:
            return mean * self.total
        return math.sqrt(max(mean, 0)) if self.kind == "SD" else mean / self.unit

    def value_under(self, measure: Measure) -> float:
        """NaN if its condition has no probability."""
        if self.condition is not None and not measure.can_hold(self.condition):
            return math.nan
        if self.moment and self.kind != "lambda":
            return measure.moment(self.reported or self.moment)
        return self.as_stated(measure.mean(self.subject))

    def formulas(self) -> list[Formula]:
        low, high = self.as_mean(self.low), self.as_mean(self.high)
        if self.kind == "lambda":
            return []
        if self.condition is None:
            return [Formula(self.subject, low, high)]
        ends = [(low, 0.0, 0.0)] if low == high else [(low, 0.0, math.inf), (high, -math.inf, 0.0)]
        return [
            Formula(guarded(minus(self.subject, end), self.condition), *sides)
            for end, *sides in ends
            if math.isfinite(end)
        ]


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


def _written(statement: Statement) -> str:
    noise = f" ~ normal({', '.join(map(write, statement.noise))})" if statement.noise else ""
    return write(statement.claim) + noise + (f" +- {write(statement.tolerance)}" if statement.tolerance else "")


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
        yield (
            replace(found, is_observed=True)
            if low == high and any(side.is_call("observed") for side in sides)
            else found
        )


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
        raise must_stand_alone(moment, "only means, variances and covariances can be mixed")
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
            raise must_stand_alone(spreads[0], "or against fixed means, or a multiple of one other `SD`")
        squares = ((weight * abs(weight), replace(moment, word="Var")) for weight, moment in form.terms)
        return replace(claim, mix=LinearForm(tuple(squares), 0.0))
    if all(moment.word in ("E", "P") and moment.condition == moments[0].condition for moment in moments):
        whole = replace(moments[0], args=(form.feature(), moments[0].args[-1]), word="E")
        return replace(claim, subject=whole.args[0], condition=whole.condition, moment=whole)
    if form.first_total:
        raise must_stand_alone(claim.moment or moments[0], "a `Total` mixes only with plain `E`, `P` and `Total` terms")
    return replace(claim, mix=form)


def must_stand_alone(moment: Node, hint: str) -> ProblemError:
    return moment.span.error("not-linear", f"`{moment.span.text}` must stand alone, against constants", hint)
