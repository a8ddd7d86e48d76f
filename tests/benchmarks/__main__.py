"""Times maxent beside its peers and prints Markdown. Exits 1 if a row fails or is wrong, not if it is slow."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.benchmarks import markdown, wide
from tests.benchmarks.case import SHAPES, Inputs
from tests.benchmarks.compare import compare
from tests.benchmarks.process import Failure
from tests.benchmarks.rows import ROWS

GROUPS = {"peers": list(ROWS), "wide": list(wide.JOBS)}


def parse_options() -> argparse.Namespace:
    names = [*GROUPS, *ROWS, *wide.JOBS]
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="for the generated inputs (default 0)")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each side, after a warm-up (default 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies input sizes; the goals are set for 1")
    parser.add_argument("--shape", choices=SHAPES, default="plain", help="of tables: sorted rows, or rare indicators")
    parser.add_argument(
        "--only",
        action="extend",
        nargs="+",
        choices=names,
        metavar="NAME",
        help=f"groups or rows to run (default: all): {', '.join(names)}",
    )
    options = parser.parse_args()
    if options.runs < 1 or options.scale <= 0 or options.seed < 0:
        parser.error("--runs and --scale must be positive, and --seed not negative")
    return options


@contextmanager
def fresh_inputs(options: argparse.Namespace) -> Iterator[Inputs]:
    """Each row starts from the seed, so that its inputs do not depend on which others run."""
    with tempfile.TemporaryDirectory(prefix="maxent-bench-") as folder:
        yield Inputs(Path(folder), np.random.default_rng(options.seed), options.scale, options.shape)


def print_comparisons(names: list[str], options: argparse.Namespace) -> bool:
    print(markdown.header(markdown.COMPARISON_COLUMNS))
    sound, notes = True, []
    for name in names:
        try:
            with fresh_inputs(options) as inputs:
                comparison = compare(ROWS[name](inputs), inputs.folder / "output", options.runs)
        except Failure as failure:
            print(markdown.failure_line(name, failure, markdown.COMPARISON_COLUMNS))
            sound = False
        else:
            print(markdown.comparison_line(name, comparison))
            notes += markdown.other_peers(name, comparison)
            sound &= not comparison.wrong
    print("", markdown.COMPARISON_LEGEND, *notes, sep="\n")
    return sound


def print_growth(names: list[str], options: argparse.Namespace) -> bool:
    print(markdown.header(markdown.GROWTH_COLUMNS))
    sound = True
    for name in names:
        try:
            with fresh_inputs(options) as inputs:
                print(markdown.growth_line(name, wide.measure_growth(wide.JOBS[name], inputs, options.runs)))
        except Failure as failure:
            print(markdown.failure_line(name, failure, markdown.GROWTH_COLUMNS))
            sound = False
    return sound


def main() -> int:
    options = parse_options()
    chosen = {row for name in options.only or GROUPS for row in GROUPS.get(name, [name])}
    sys.stdout.reconfigure(line_buffering=True)
    print(f'`make bench ARGS="--seed {options.seed} --runs {options.runs}', end=" ")
    print(f'--scale {options.scale:g} --shape {options.shape}"`\n\n{markdown.hardware()}')
    sound = True
    for group, print_table in (("peers", print_comparisons), ("wide", print_growth)):
        if names := [name for name in GROUPS[group] if name in chosen]:
            sound &= print_table(names, options)
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
