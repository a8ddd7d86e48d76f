"""The queries, with their errors or with the room that the constraints leave them; and `expect`.

Plain queries share a table. The copies that one `for` makes have a table of their own, or a crosstab.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import groupby

from maxent_cli.diagnostics import counted
from maxent_cli.report.text.page import ACCENT, BAD, GOOD, HEADING, INDENT, QUIET, Page, length, styled
from maxent_cli.report.wording import ABSENT, number, precise, with_error
from maxent_cli.results.solution import Query, Solution

MOST_ROWS, MOST_EXPECTATIONS = 60, 8
# Two `for` names make a crosstab if their copies fill this share of it. Those from a table's rows fill a diagonal.
LEAST_FILLED = 0.4
# An estimate is shown to the place of this many digits of its standard error, unless that takes too many places.
ERROR_DIGITS, MOST_PLACES = 3, 8
GAUGE_LENGTH = 21
# Bounds come from a linear program, which is good to about this share of their size.
BOUNDS_ACCURACY = 1e-7

NumberWriter = Callable[[float | None], str]


def write_queries(page: Page, solution: Solution) -> None:
    """The tables of queries, and where their standard errors came from."""
    queries, copies, design = solution.queries, solution.query_copies, solution.design
    has_bounds = any(query.low is not None for query in queries.values())
    errors = ["se", "95% interval"] if design else []
    families = groupby(queries, lambda name: copies[name].family if name in copies else None)
    for family, members in families if design or not has_bounds else ():
        names = list(members)
        if family is None:
            rows = ([name, *_cells(queries[name], _writer([queries[name]]), errors)] for name in names)
            page.table(["query", "value", *errors], rows)
        else:
            cells = {tuple(copies[name].values.values()): queries[name] for name in names}
            _write_family(page, family, [*copies[names[0]].values], cells, errors)
    if has_bounds:
        _write_bounds(page, queries)
    if design:
        page.paragraph()
        method = {"jackknife": "by the jackknife, ", "linearised": "by linearisation, "}.get(design.method, "")
        degrees = counted(design.df, "degree")
        page.aside(f"Standard errors {method}from {design.source}; intervals by Student's t on {degrees} of freedom.")


def _writer(queries: Collection[Query]) -> NumberWriter:
    """Writes all their numbers to one decimal place, which the smallest standard error sets."""
    errors = [query.se for query in queries if query.se]
    places = ERROR_DIGITS - 1 - math.floor(math.log10(min(errors))) if errors else MOST_PLACES + 1
    if places > MOST_PLACES or max(abs(query.value or 0) for query in queries) >= 1e12:
        return precise
    return lambda value: ABSENT if value is None else f"{value:z.{max(places, 0)}f}"


def _cells(query: Query, write: NumberWriter = precise, errors: Sequence[str] = ()) -> list[str]:
    """The value and, if there are columns for `errors`, its standard error and interval."""
    value = styled("undefined", QUIET)
    if query.value is not None:
        value = styled(with_error(query.value, query.mc_error, write), ACCENT)
    se = number(query.se, ERROR_DIGITS) if write is precise else write(query.se)
    return [value, se, " to ".join(map(write, query.ci)) if query.ci else ABSENT] if errors else [value]


def _write_family(
    page: Page, family: str, loops: list[str], copies: Mapping[tuple[str, ...], Query], errors: list[str]
) -> None:
    """The copies of one query, which are keyed by the values of the `loops`' variables."""
    write = _writer(copies.values())

    def cell(query: Query | None) -> str:
        if query is None or query.value is None:
            return ABSENT if query else ""
        value, *others = _cells(query, write, errors)
        return f"{value} ({others[0]})" if others else value

    if len(loops) == 2:
        down, across = (dict.fromkeys(levels) for levels in zip(*copies, strict=True))
        if len(copies) >= LEAST_FILLED * len(down) * len(across) and len(down) <= MOST_ROWS:
            crosstab = Page(page.width)
            crosstab.table(
                [" \\ ".join(loops), *across], ([y, *(cell(copies.get((y, x))) for x in across)] for y in down)
            )
            if max(map(length, crosstab.lines)) <= page.width:
                page.paragraph(
                    INDENT + styled(family, HEADING) + styled(" (se)" if errors else "", QUIET), *crosstab.lines
                )
                return
    rows = ([*values, *_cells(copies[values], write, errors)] for values in [*copies][:MOST_ROWS])
    page.table([*loops, family, *errors], rows, "<" * len(loops))
    if len(copies) > MOST_ROWS:
        page.aside(f"The first {MOST_ROWS} of {len(copies):,}; --table queries -o FILE writes them all.")


def _write_bounds(page: Page, queries: Mapping[str, Query]) -> None:
    rows = ([name, *_cells(own), precise(own.low), precise(own.high), _gauge(own)] for name, own in queries.items())
    page.table(["query", "value", "lowest", "highest", ""], rows, "<>>><")
    remark = "The constraints alone give the range; ● is the entropy's choice within it."
    if any(query.low is None for query in queries.values()):
        remark += " Only linear and conditional moments have a range."
    page.aside(remark)


def _gauge(query: Query) -> str:
    """Where the value lies between its bounds. An open end has no scale, so it is dotted."""
    value, low, high, last = query.value, query.low, query.high, GAUGE_LENGTH - 1
    if value is None or low is None or high is None:
        return ""
    place = last // 2
    if math.isfinite(high - low):
        if high - low <= BOUNDS_ACCURACY * max(abs(low), abs(high)):
            return styled("fixed by the constraints", GOOD)
        place = min(max(round((value - low) / (high - low) * last), 0), last)
    before = "├" + "─" * place if math.isfinite(low) else "←" + "┄" * place
    after = "─" * (last - place) + "┤" if math.isfinite(high) else "┄" * (last - place) + "→"
    return styled(before, QUIET) + styled("●", ACCENT) + styled(after, QUIET)


def write_expectations(page: Page, solution: Solution) -> None:
    """Each expectation with its verdict; or of many, the first that fail, and a count."""
    every = solution.expect
    failed = [each for each in every if not each.holds]
    are_many = len(every) > MOST_EXPECTATIONS
    if every:
        page.paragraph()
    for each in failed[:MOST_EXPECTATIONS] if are_many else every:
        page.lines.append(f"  {styled('✓', GOOD) if each.holds else styled('✗', BAD)} expect {each.statement}")
    if are_many:
        page.lines.append(f"  {len(every) - len(failed):,} of {len(every):,} expectations hold")
