"""`maxent sample`."""

import sys
from typing import Annotated, Literal

from typer import Argument, Option

from maxent_cli.cli.session import Session
from maxent_cli.report.verdict import solve_exit_code, worth_a_remark


def sample(
    session: Session,
    file: Annotated[str, Argument(metavar="FILE", help="A problem file; - is standard input.")],
    count: Annotated[int, Option("--count", "-n", metavar="N", min=0, help="How many outcomes to draw.")] = 10,
    seed: Annotated[int | None, Option(metavar="S", min=0, help="The same seed gives the same draws.")] = None,
    format: Annotated[Literal["csv", "json"] | None, Option(help="What to print. The default is csv.")] = None,
) -> int:
    """Draw outcomes from the answer.

    \b
    Examples:
      maxent sample die.yaml -n 1000 --seed 1 > rolls.csv
      maxent sample die.yaml -n 5 --json | jq .x
    """
    import numpy as np

    from maxent_cli.report.samples import sample_writer

    session.choose(needs_outcomes=False, needing_all_rows="`sample`", wanting_one_answer="`sample`")
    session.progress.activity = f"sampling {file}"
    solution = session.only_solution(file, "`sample` draws from one")
    session.remark(worth_a_remark(solution), solution.file)
    if solution.has_answer:
        write = sample_writer(sys.stdout.buffer, as_json=format == "json")
        for drawn in solution.draws(count, np.random.default_rng(seed)):
            with session.progress.hidden():
                write(drawn)
    return solve_exit_code(solution)
