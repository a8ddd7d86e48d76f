"""The numerical core. It knows arrays, and nothing of problem files.

Every problem is: minimise A(λ) + ψ(λ) over the k multipliers. For a die with a mean of 4.5, `features/` turns λ into
six scores, a link (`links.py`) turns those into p and A within a `Region`, `Targets` is ψ, and `newton/` finds λ =
0.371.
"""
