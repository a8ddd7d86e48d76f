"""The answer as a formula."""

import math
import re

import numpy as np
from rich.text import Text

from maxent_cli.backends.figures import Distribution
from maxent_cli.report.highlights import outcome_variables
from maxent_cli.report.text.layout import ACCENT, INDENT, asides, flow, line, styled
from maxent_cli.report.wording import decimals, number, precise, with_error
from maxent_cli.results.solution import Solution

MOST_TERMS = 6
MOST_VARIABLES = 4
QUANTUM_SIGNS = {"fermi-dirac": "+", "bose-einstein": "−"}
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_PRODUCT = re.compile(r"[\w.^·]+( ?[*/×] ?[\w.^·]+)*")


def formula_lines(solution: Solution, distribution: Distribution | None, width: int) -> list[Text]:
    kind = solution.entropy.kind if solution.entropy else "shannon"
    if kind in QUANTUM_SIGNS:
        left, words = "occupation", _occupation(solution, QUANTUM_SIGNS[kind])
    else:
        left, words = _left_side(distribution), _exponential(solution, conditional=kind == "conditional")
    lines = flow([f"{left} {words[0]}", *words[1:]], width, min(len(left) + 3, 16))
    if solution.weights and solution.weights.at_min + solution.weights.at_max:
        lines += asides("Where that would pass a limit of weight_ratio, the outcome sits at the limit.", width)
    elif solution.boundary:
        text = "The targets are on the edge of what is possible. Each infinite λ holds some outcomes at exactly 0"
        lines += asides(f"{text}{' or full' if kind == 'fermi-dirac' else ''}; the formula covers the rest.", width)
    return lines


def family_lines(solution: Solution, width: int) -> list[Text]:
    if (family := solution.family) is None:
        return []
    scalars = [f"{key} = {precise(value)}" for key, value in family.parameters.items() if not isinstance(value, list)]
    name = family.name.title() if family.name in ("laplace", "poisson") else family.name
    text = f"This is the {name} distribution" + (f" with {', '.join(scalars)}:" if scalars else ":")
    return [*flow(text.split(" "), width, 0), line(INDENT * 2, styled(family.scipy_call, ACCENT))]


def _left_side(distribution: Distribution | None) -> str:
    if distribution is None:
        return "p"
    if distribution.table is not None:
        return "p(row)"
    sides = (outcome_variables(distribution), distribution.given)
    texts = (", ".join(names) if len(names) <= MOST_VARIABLES else f"{names[0]}, …, {names[-1]}" for names in sides)
    return f"p({' | '.join(filter(None, texts))})"


def _exponential(solution: Solution, *, conditional: bool) -> list[str]:
    factors = [_factor(solution.prior)] if solution.prior else []
    if terms := _terms(solution, sign=1):
        factors += _enclosed("· exp(" if factors else "exp(", terms, ")")
    first, *rest = factors or ["1"]
    if conditional:
        return [f"= {first}", *rest, "/ Z(context)"]
    error = solution.log_z_error
    if solution.log_z is None:
        return [f"∝ {first}", *rest]
    return [
        f"= {first}",
        *rest,
        "/ Z,",
        f" log Z = {with_error(solution.log_z, error) if error else decimals(solution.log_z)}",
    ]


def _occupation(solution: Solution, sign: str) -> list[str]:
    terms = _enclosed("(exp(", _terms(solution, sign=-1, first="−α"), ")")
    alpha = [] if solution.alpha is None else [f" α = {precise(solution.alpha)}"]
    return [f"= {_factor(solution.prior or '1')} /", *terms, f"{sign} 1){',' if alpha else ''}", *alpha]


def _terms(solution: Solution, sign: int, first: str | None = None) -> list[str]:
    """The sum of `sign` × λ × feature, a term a word, after `first`."""
    terms = [first] if first else []
    if (constraints := solution.constraints) is None:
        return terms
    active = np.flatnonzero(np.isfinite(constraints.multipliers) & (constraints.multipliers != 0))
    if len(active) <= 2 * MOST_TERMS:  # a λ that is 0 but for rounding adds no term
        active = active[~(np.abs(constraints.multipliers * solution.details.spreads)[active] < 1e-11)]
    if len(active) > MOST_TERMS:
        products = [(float(sign), "Σ λⱼ·fⱼ")]
    else:
        pairs = ((constraints.multipliers[index], constraints.features[index]) for index in active.tolist())
        products = [(sign * value, f"{number(abs(value))}·{_factor(feature)}") for value, feature in pairs]
    for value, product in products:
        negative = math.copysign(1, value) < 0
        terms.append(f"{'−' if negative else '+'} {product}" if terms else f"{'−' if negative else ''}{product}")
    return terms


def _enclosed(opening: str, words: list[str], closing: str) -> list[str]:
    words = [opening + words[0], *words[1:]]
    return [*words[:-1], words[-1] + closing]


def _factor(expression: str) -> str:
    """In brackets, unless it is safe to multiply as it stands."""
    outline, inner = expression, 1
    while inner:
        outline, inner = _BRACKETED.subn("_", outline)
    return expression if _PRODUCT.fullmatch(outline) else f"({expression})"
