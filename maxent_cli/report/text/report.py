"""The report of `solve`."""

from rich.text import Text

from maxent_cli.backends.figures import Distribution
from maxent_cli.diagnostics import counted
from maxent_cli.report.base import Report
from maxent_cli.report.text.answers import expect_lines, query_lines
from maxent_cli.report.text.balance import balance_lines
from maxent_cli.report.text.constraints import constraint_lines
from maxent_cli.report.text.contexts import context_lines
from maxent_cli.report.text.density import density_lines, quantile_lines
from maxent_cli.report.text.formula import family_lines, formula_lines
from maxent_cli.report.text.layout import BAD, GOOD, HEADING, QUIET, Screen, line, paragraphs, styled
from maxent_cli.report.text.measures import entropy_lines
from maxent_cli.report.text.outcomes import outcome_lines
from maxent_cli.report.text.sweep import SweepTable
from maxent_cli.report.text.trace import trace_lines
from maxent_cli.report.text.weighting import size_text, weighting_lines
from maxent_cli.report.text.zones import ZoneSummary
from maxent_cli.report.wording import listed_params, problem_name, status_text, sweep_point
from maxent_cli.results.solution import Solution


class TextReport(Report):
    sums_up_zones = True

    def __init__(self, screen: Screen, *, with_distribution: bool) -> None:
        self._screen = screen
        self._with_distribution = with_distribution
        self._sweep: SweepTable | None = None
        self._zones: ZoneSummary | None = None
        self._started = False

    def add(self, solution: Solution) -> None:
        if (table := self._sweep or self._zones) and not table.continues_with(solution):
            self.finish()
        if solution.zone:
            self._zones = self._zones or ZoneSummary(solution)
            self._zones.add(solution)
        elif sweep_point(solution):
            if self._sweep is None:
                self._sweep = SweepTable(solution, self._screen.width)
                self._start([styled(problem_name(solution), HEADING), Text()])
            self._screen.show(self._sweep.add(solution))
        elif solution.status != "invalid":  # its diagnostics say all there is to say
            distribution = solution.distribution if self._with_distribution else None
            self._start(solution_lines(solution, distribution, self._screen.width))

    def finish(self) -> None:
        if self._sweep:
            self._screen.show(self._sweep.last_lines())
        if self._zones:
            self._start(self._zones.lines(self._screen.width))
        self._sweep = self._zones = None

    def _start(self, lines: list[Text]) -> None:
        self._screen.show([Text(), Text(), *lines] if self._started else lines)
        self._started = True


def solution_lines(solution: Solution, distribution: Distribution | None, width: int) -> list[Text]:
    if not solution.has_answer:
        return paragraphs(trace_lines(solution, width), _heading(solution), expect_lines(solution))
    return paragraphs(
        trace_lines(solution, width),
        _heading(solution),
        balance_lines(solution, width),
        constraint_lines(solution, width),
        [] if solution.balance else [*formula_lines(solution, distribution, width), *family_lines(solution, width)],
        _distribution_lines(solution, distribution, width) if distribution else [],
        quantile_lines(solution, width) if distribution else [],
        weighting_lines(solution, width),
        entropy_lines(solution, width),
        query_lines(solution, width),
        expect_lines(solution),
    )


def _heading(solution: Solution) -> list[Text]:
    facts = []
    if solution.weights and solution.weights.outcomes:
        facts.append(size_text(solution, solution.weights))
    if solution.constraints is not None:
        facts.append(counted(len(solution.constraints), "constraint"))
    if solution.solver and solution.solver.iterations:
        facts.append(counted(solution.solver.iterations, f"{solution.solver.method.replace('newton', 'Newton')} step"))
    status = styled(status_text(solution), GOOD if solution.has_answer else BAD)
    lines = [styled(problem_name(solution), HEADING), line(status, *(styled(f" · {fact}", QUIET) for fact in facts))]
    return [*lines, styled(f"with {listed_params(solution)}", QUIET)] if solution.params else lines


def _distribution_lines(solution: Solution, distribution: Distribution, width: int) -> list[Text]:
    if distribution.given:
        return context_lines(distribution, width)
    if distribution.continuous:
        return density_lines(distribution, width)
    return outcome_lines(solution, distribution, width)
