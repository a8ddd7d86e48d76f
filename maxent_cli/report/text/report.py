"""The report of `solve`: results on one screen, diagnostics on another."""

from maxent_cli.analysis.solution import Solution
from maxent_cli.report.base import Report
from maxent_cli.report.text.layout import Screen, line
from maxent_cli.report.wording import decimals, problem_name


class TextReport(Report):
    def __init__(self, screen: Screen, *, with_distribution: bool) -> None:
        self._screen = screen

    def add(self, solution: Solution) -> None:
        lines = [line(f"{problem_name(solution)}: {solution.status}")]
        if (c := solution.constraints) is not None:
            lines += [
                line(f"{c.names[j]}  λ {decimals(c.multipliers[j])}  residual {c.residual[j]:.1g}")
                for j in range(min(len(c), 20))
            ]
        if solution.entropy:
            lines.append(line(f"entropy {solution.entropy.nats:.4f} nats {solution.entropy.bits:.4f} bits"))
        self._screen.show(lines)
