"""Statements about moments, as features with targets.

    E[x | g = k] >= 2 for k in [1, 2]                one `Constraint`: trees, shared by its copies
    E[x | g = 1] >= 2, E[x | g = 2] >= 2             a `Claim` for each copy: numbers, under one `Env`
    the mean of (x - 2 if g = 1 else 0) is >= 0      a `ColumnFormula`: what the solver sees

`listing.py` reads a problem's list in that way. Back ends get the result as a `ConstraintSet`, whose *groups* are
claims and margins.
"""
