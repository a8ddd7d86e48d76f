"""The results as Markdown."""

import os
import platform
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from tests.benchmarks.compare import Comparison
from tests.benchmarks.process import Measurement
from tests.benchmarks.wide import Growth

PACKAGES = ("numpy", "scipy", "cvxpy", "entropy-pooling", "weightipy", "scikit-learn")
COMPARISON_COLUMNS = (
    "Row",
    "Work",
    "maxent",
    "Peer",
    "Its cost",
    "Ratio",
    "Goal",
    "Residuals",
    "Objective gap",
    "Verdict",
)
GROWTH_COLUMNS = ("Row", "Usual size", "Usual", "Ten times that", "Growth", "Growth without start-up")
COMPARISON_LEGEND = (
    "Times are medians, of the whole process unless said; memory is the process's peak. Ratio is the peer's time over "
    "maxent's. Residuals are maxent's, then the peer's. A negative objective gap is in maxent's favour."
)


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def header(columns: tuple[str, ...]) -> str:
    return f"\n{line(columns)}\n|" + "---|" * len(columns)


def failure_line(name: str, reason: object, columns: tuple[str, ...]) -> str:
    return line([name, f"FAILED: {reason}", *[""] * (len(columns) - 2)])


def comparison_line(name: str, comparison: Comparison) -> str:
    case, ours, rival = comparison.case, comparison.ours, comparison.rival
    verdict = ", ".join(comparison.shortfalls) or "met"
    if rival is None:
        goal, residual = f"{case.seconds_goal:g} s", _small(ours.quality.residual)
        return line([name, case.work, _cost(ours.timing), "", "", "", goal, residual, "", verdict])
    memory_goal = f", {_megabytes(case.memory_goal_bytes)}" if case.memory_goal_bytes else ""
    return line(
        [
            name,
            case.work,
            _cost(ours.timing),
            rival.name,
            _cost(rival.timing),
            f"{comparison.ratio:.2f}×",
            f"{case.goal:g}×{memory_goal}",
            f"{_small(ours.quality.residual)}, {_small(rival.quality.residual)}",
            _small(comparison.objective_gap),
            verdict,
        ]
    )


def other_peers(name: str, comparison: Comparison) -> list[str]:
    others = [
        f"{peer.name} took {_cost(peer.timing)}, residual {_small(peer.quality.residual)}"
        for peer in comparison.peers
        if peer is not comparison.rival
    ]
    return [f"- {name}: {note}" for note in (*others, *comparison.failed_peers)]


def growth_line(name: str, growth: Growth) -> str:
    net = growth.factor_without_start_up
    factors = [f"{growth.factor:.1f}×", "–" if net is None else f"{net:.1f}×"]
    return line([name, growth.size, _cost(growth.usual), _cost(growth.tenfold), *factors])


def hardware() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    software = ", ".join(f"{package} {_version(package)}" for package in PACKAGES)
    return (
        f"{_processor()}, {cores} cores, {memory:.0f} GiB, {platform.system()} {platform.machine()}. "
        f"Python {platform.python_version()}, {software}."
    )


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    entries = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (entry.partition(":")[2].strip() for entry in entries if entry.startswith("model name"))
    return next(models, platform.processor() or "Unknown processor")


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def _cost(timing: Measurement) -> str:
    return f"{timing.seconds:.3g} s, {_megabytes(timing.peak_bytes)}"


def _megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def _small(value: float | None) -> str:
    return "–" if value is None else f"{value:.0e}"
