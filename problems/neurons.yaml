# 30 made-up neurons with a shared input, in 1,000 time bins. Every pair is coupled, which is too dense for an exact
# answer, so the status is `estimated` and each figure comes with its Monte Carlo error.
title: Pairs of neurons
support:
  n[1..30]: 0..1
data: neurons.csv
features:
  firing: sum(v for v in n)
constraints:
  - E[v] = observed for v in n
  - E[u * v] = observed for u, v in pairs(n)
queries:
  silence: P(firing = 0)
  silence_seen: observed(P(firing = 0))
  burst: P(firing >= 15)
  burst_seen: observed(P(firing >= 15))
  # What the couplings add to knowing each neuron's rate, in nats.
  multi_information: sum(entropy(v) for v in n) - entropy
expect:
  - Var[firing] = observed(Var[firing])
  - multi_information > 0.5
