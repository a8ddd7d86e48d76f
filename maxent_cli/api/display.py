"""A result at a prompt, and in a notebook."""

import html

from maxent_cli.diagnostics import counted
from maxent_cli.report.safe_text import printable
from maxent_cli.report.verdict import worth_a_remark
from maxent_cli.report.wording import case_name, number
from maxent_cli.results.solution import Solution

_WIDTH = 100
_LONGEST_MESSAGE = 120


def one_line(solution: Solution) -> str:
    """A solution's status and main facts, as its `repr`."""
    facts = [name] if (name := case_name(solution)) else []
    if solution.has_answer and solution.constraints is not None:
        facts.append(counted(len(solution.constraints), "constraint"))
    if solution.entropy:
        facts.append(f"entropy {number(solution.entropy.nats)} nats")
    if error := next((found.message for found in solution.diagnostics if found.severity == "error"), None):
        facts.append(error if len(error) <= _LONGEST_MESSAGE else error[: _LONGEST_MESSAGE - 1] + "…")
    return printable(f"<Result {solution.status}: {', '.join(facts)}>")


def as_html(solution: Solution) -> str:
    """The report that `maxent solve` prints, whose columns and bars need a fixed-width font."""
    from maxent_cli.report.text.diagnostics import write_diagnostics
    from maxent_cli.report.text.page import Page
    from maxent_cli.report.text.report import write_solution

    write_solution(page := Page(_WIDTH), solution, solution.distribution)
    write_diagnostics(page, worth_a_remark(solution), solution.file)
    # The classes keep MathJax from reading a label between two dollar signs as TeX.
    return f'<pre class="tex2jax_ignore mathjax_ignore" style="line-height: 1.25">{html.escape(str(page))}</pre>'
