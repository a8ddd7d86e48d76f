"""The loops round a solve: a file's documents, a sweep's points, the rows of `each`, `tune` and `select`.

    for solution in solve_all(Path("die.yaml"), Options(sweep="mean=2,7")):
        print(solution.status)  # solved, then infeasible

`run.py` goes through the problems, and `Attempts` takes each from its file to a `Solution`.
"""
