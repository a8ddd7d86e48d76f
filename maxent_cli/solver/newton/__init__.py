"""Newton's method on the dual, A(λ) + ψ(λ). It sees a back end only as an `Oracle`, and holds nothing for each outcome.

For a die with the mean 4.5, the oracle gives A(λ) = log Σ exp(λx) with its derivatives, and the targets ψ(λ) = −4.5λ:

    run = minimise(oracle, targets, oracle.at(np.zeros(1)), tolerance=1e-10)
    run.ending, run.point.multipliers  # Ending.CONVERGED, [0.371]

`loop` is the iteration, with its `line_search` and its `stopping` rule. A step comes from a `Hessian`, which is a
matrix (`hessian`) or is known only by its products with vectors (`products`).
"""
