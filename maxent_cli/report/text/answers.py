"""Queries, with the room that the constraints leave them, and `expect`."""

import math
from collections.abc import Mapping

from rich.text import Text

from maxent_cli.diagnostics import counted
from maxent_cli.report.text.estimates import design_lines, estimate_tables, value_cell
from maxent_cli.report.text.layout import ACCENT, BAD, GOOD, INDENT, QUIET, asides, grid, line, paragraphs, styled
from maxent_cli.report.wording import precise
from maxent_cli.results.solution import Query, Solution

GAUGE_LENGTH = 21
# Bounds come from a linear program, which is good to about this share of their size.
BOUNDS_ACCURACY = 1e-7
MOST_EXPECTATIONS = 8


def query_lines(solution: Solution, width: int) -> list[Text]:
    queries = solution.queries
    has_errors = solution.design is not None
    has_bounds = any(query.low is not None or query.high is not None for query in queries.values())
    estimates = estimate_tables(solution, has_errors, width) if has_errors or not has_bounds else ()
    return paragraphs(*estimates, _bounds_lines(queries, width) if has_bounds else [], design_lines(solution, width))


def _bounds_lines(queries: Mapping[str, Query], width: int) -> list[Text]:
    rows = [
        (name, value_cell(query), precise(query.low), precise(query.high), _gauge(query))
        for name, query in queries.items()
    ]
    lines = grid(["query", "value", "lowest", "highest", ""], rows, "<>>><", width)
    remark = "The constraints alone give the range; ● is the entropy's choice within it."
    if any(query.low is None and query.high is None for query in queries.values()):
        remark += " Only linear and conditional moments have a range."
    return lines + asides(remark, width)


def expect_lines(solution: Solution) -> list[Text]:
    many = len(solution.expect) > MOST_EXPECTATIONS
    failed = [each for each in solution.expect if not each.holds]
    shown = failed[:MOST_EXPECTATIONS] if many else solution.expect
    lines = [
        line(INDENT, styled("✓", GOOD) if each.holds else styled("✗", BAD), f" expect {each.statement}")
        for each in shown
    ]
    if many:
        held = len(solution.expect) - len(failed)
        lines.append(line(INDENT, f"{held:,} of {counted(len(solution.expect), 'expectation')} hold"))
    return lines


def _gauge(query: Query) -> Text:
    value, low, high = query.value, query.low, query.high
    if value is None or low is None or high is None:
        return Text()
    if math.isfinite(high - low):
        if high - low <= BOUNDS_ACCURACY * max(abs(low), abs(high)):
            return styled("fixed by the constraints", GOOD)
        place = min(max(round((value - low) / (high - low) * (GAUGE_LENGTH - 1)), 0), GAUGE_LENGTH - 1)
    else:
        place = GAUGE_LENGTH // 2
    # An open end has no scale, so it is dotted.
    before = "├" + "─" * place if math.isfinite(low) else "←" + "┄" * place
    rest = GAUGE_LENGTH - 1 - place
    after = "─" * rest + "┤" if math.isfinite(high) else "┄" * rest + "→"
    return line(styled(before, QUIET), styled("●", ACCENT), styled(after, QUIET))
