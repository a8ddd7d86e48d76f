"""An expression of moments as Σ coefficient × moment + constant."""

from collections.abc import Callable
from dataclasses import replace

from maxent_cli.language.tree import Node, constant, times
from maxent_cli.records import frozen


class NotLinear(Exception):
    """Raised with the part of an expression that is not linear in its moments."""

    def __init__(self, node: Node) -> None:
        self.node = node


@frozen
class LinearForm:
    """Σ weight × moment over its `terms`, plus `offset`."""

    terms: tuple[tuple[float, Node], ...]
    offset: float

    def scaled(self, factor: float) -> "LinearForm":
        return LinearForm(tuple((factor * weight, moment) for weight, moment in self.terms), factor * self.offset)

    @property
    def is_plain(self) -> bool:
        """Whether it is the mean of one feature."""
        return all(moment.word in ("E", "P", "Total") and moment.condition is None for _, moment in self.terms)

    @property
    def first_total(self) -> Node | None:
        return next((moment for _, moment in self.terms if moment.word == "Total"), None)

    def per_unit_of(self, total: float) -> "LinearForm":
        """The form ÷ `total`, with means in place of totals."""
        terms = (
            (weight, replace(moment, word="E")) if moment.word == "Total" else (weight / total, moment)
            for weight, moment in self.terms
        )
        return LinearForm(tuple(terms), self.offset / total)

    def feature(self) -> Node:
        """Σ weight × each moment's operand: the feature whose mean is a plain form, less its offset."""
        parts = [
            moment.args[0] if abs(weight) == 1 else times(constant(abs(weight), moment.span), moment.args[0])
            for weight, moment in self.terms
        ]
        if self.terms[0][0] < 0:
            parts[0] = Node("negate", parts[0].span, (parts[0],))
        signs = tuple("-" if weight < 0 else "+" for weight, _ in self.terms[1:])
        return Node("sum", parts[0].span, tuple(parts), operators=signs) if signs else parts[0]


def has_moment(tree: Node) -> bool:
    """Whether a tree holds a statistic of the answer. One inside `observed(…)` is a constant."""
    return tree.is_statistic or (not tree.is_call("observed") and any(map(has_moment, tree.args)))


def linear_form(tree: Node, number: Callable[[Node], float]) -> LinearForm:
    """A tree as a linear form, or `NotLinear` is raised. `number` evaluates the parts that hold no moment."""
    if tree.kind == "moment":
        return LinearForm(((1.0, tree),), 0.0)
    if not has_moment(tree):
        return LinearForm((), number(tree))
    if tree.kind == "negate":
        return linear_form(tree.args[0], number).scaled(-1)
    if tree.kind == "sum":
        signs = (1, *(1 if symbol == "+" else -1 for symbol in tree.operators))
        forms = [linear_form(arg, number).scaled(sign) for sign, arg in zip(signs, tree.args, strict=True)]
        return LinearForm(tuple(term for form in forms for term in form.terms), sum(form.offset for form in forms))
    if tree.kind == "product" and set(tree.operators) <= {"*", "/"}:
        varying = [at for at, arg in enumerate(tree.args) if has_moment(arg)]
        if len(varying) == 1 and ("*", *tree.operators)[varying[0]] == "*":
            factors = tuple(constant(1, tree.span) if at in varying else arg for at, arg in enumerate(tree.args))
            factor = number(Node("product", tree.span, factors, operators=tree.operators))
            return linear_form(tree.args[varying[0]], number).scaled(factor)
    raise NotLinear(tree)
