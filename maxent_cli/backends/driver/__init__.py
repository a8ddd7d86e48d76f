"""The one way from a problem to a verdict, shared by every back end that minimises the dual.

A back end describes its outcomes as a `Problem` (`problem.py`), and this package does the rest:

    verdict = solve(problem, tolerance)
    if isinstance(verdict, Certificate):    # E[x] = 7 on a die: no outcome scores 7 along the direction (1,)
        return explain(model, problem, verdict)
    if isinstance(verdict, Undecided):
        return not_converged(model, verdict)
    verdict.multipliers                     # E[x] = 4.5: (0.371,), which the back end's own audit has confirmed

`certificates.py` says what a direction in λ proves, and `faces.py` looks for such directions. `linear.py` holds the
linear program, on which `ranges.py` and `conflicts.py` build.
"""
