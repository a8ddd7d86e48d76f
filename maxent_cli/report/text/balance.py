"""Each covariate's mean in each group, before and after, and what the weights cost each group."""

from rich.text import Text

from maxent_cli.report.text.layout import HEADING, INDENT, Cell, asides, grid, line, paragraphs, styled
from maxent_cli.report.wording import ABSENT, decimals, number, percent
from maxent_cli.results.balance import Arm, BalanceRow, BalanceTable
from maxent_cli.results.solution import Solution

_DIGITS, _SMD_DECIMALS = 5, 3
# This share of a mean's first gap is a trace of the solver's tolerance, which would show beside a target of 0.
_GAP_CLOSED = 1e-9


def balance_lines(solution: Solution, width: int) -> list[Text]:
    return paragraphs(*(block for table in solution.balance for block in _blocks(table, width)))


def _blocks(table: BalanceTable, width: int) -> list[list[Text]]:
    source = f"the rows with {table.to}" if table.to else "all rows"
    heading = line(INDENT, styled(f"Balance, to the means of {source}", HEADING))
    rows: list[list[Cell]] = []
    for at in table.arms_off_target():
        rows.append([styled(table.arms[at].name, HEADING), *[""] * 5])
        rows += map(_cells, table.of_arm(at))
    means = grid(["covariate", "target", "before", "after", "SMD before", "SMD after"], rows, "<>>>>>", width)
    remark = asides("An SMD is (mean − target) ÷ the standard deviation among those rows.", width)
    sizes = grid(["group", "rows", "effective size", "of its rows"], map(_sizes, table.arms), "<>>>", width)
    return [[heading, *means, *remark], sizes]


def _cells(row: BalanceRow) -> list[Cell]:
    after = row.target if abs(row.after - row.target) <= _GAP_CLOSED * abs(row.before - row.target) else row.after
    means = (number(mean, _DIGITS) for mean in (row.target, row.before, after))
    return [INDENT + row.name, *means, _smd(row.smd_before), _smd(row.smd_after)]


def _smd(value: float | None) -> str:
    return ABSENT if value is None else f"{round(value, _SMD_DECIMALS) + 0.0:.{_SMD_DECIMALS}f}"


def _sizes(arm: Arm) -> list[Cell]:
    return [arm.name, f"{arm.rows:,}", decimals(arm.ess, 1), percent(arm.ess / arm.rows)]
