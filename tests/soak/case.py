"""What every family of problems gives the soak."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import maxent_cli
from maxent_cli.results.solution import Solution

FAULTS = (
    "wrong solved",
    "wrong infeasible",
    "wrong boundary",
    "null multipliers not minimal",
    "conflict not minimal",
    "wrong range",
    "internal error",
    "not_converged",
)


class Fault(NamedTuple):
    kind: str
    detail: str = ""


@dataclass(frozen=True)
class Case:
    label: str
    mapping: dict[str, Any]
    judge: Callable[[Solution], Iterable[Fault]]
    options: dict[str, Any] = field(default_factory=dict)
    # Whether the file's last digits leave its boundary or its verdict open, so that back ends may differ on them.
    is_ambiguous: bool = False
    # Whether it has an event rarer than 1e-13, beside which `not_converged` is an honest answer.
    may_be_undecided: bool = False

    def solve(self) -> Solution:
        return unless_crashed(maxent_cli.solve(self.mapping, **self.options))

    def faults(self) -> list[Fault]:
        return [fault for fault in self.judge(self.solve()) if not self.excuses(fault)]

    def excuses(self, fault: Fault) -> bool:
        return self.may_be_undecided and fault.kind == "not_converged"


def unless_crashed(solution: Solution) -> Solution:
    """An internal error has the status `not_converged`, and must not pass for an honest one."""
    if crashes := [each.message for each in solution.diagnostics if each.code == "internal"]:
        raise RuntimeError(crashes[0])
    return solution


def feasible(label: str, mapping: dict[str, Any], why_wrong: Callable[[Solution], str | None]) -> Case:
    """A problem that is known to have an answer."""

    def judge(solution: Solution) -> list[Fault]:
        if solution.status == "solved":
            return [Fault("wrong solved", reason)] if (reason := why_wrong(solution)) else []
        kind = {"infeasible": "wrong infeasible", "not_converged": "not_converged"}.get(solution.status)
        return [Fault(kind or "internal error", solution.diagnostics[0].message)]

    return Case(label, mapping, judge)


def log_uniform(random, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())
