# The prior says that the order of the n arrivals does not matter. With it a mean gives the
# Poisson; without it, the geometric.
title: Counts with a known mean
params:
  mean: 3
support:
  n: 0..inf
prior: 1 / factorial(n)
constraints:
  - E[n] = mean
queries:
  no_arrivals: P(n = 0)
expect:
  - no_arrivals = exp(-mean)
  - Var[n] = mean +- 1e-7
