"""Feature induction: from a problem's `candidates`, add the constraint that explains the data best, refit, and repeat.

    selection = select_from(Path("trains.yaml"), Options(), most=2)
    [step.name for step in selection.steps]  # the two candidates that were added, in order

`induction.py` is the loop, `gains.py` weighs all the candidates at once, and `holdout.py` says when to stop.
"""
