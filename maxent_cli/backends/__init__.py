"""The ways of solving a model, one folder each, and what they share.

    name, outcome = solve_model(model, Request(tolerance=1e-10))    # "enumeration", and an `Answer` or a `Failure`

`choice.py` picks the back end from the table in `capabilities.py` and each one's cost. Most describe the model as a
`Problem` for `driver/`, which finds the verdict. `formula.py` is a fitted model as a formula for any points.
"""
