# An inverse problem: which decay rates lie behind a fading signal? Noisy readings taken as exact
# would be infeasible, so each comes with its error. The readings are made up: 60% at rate 0.5
# and 40% at rate 3, plus noise.
title: Decay rates from noisy measurements
support:
  rate: 0.1..5 step 0.1
constraints:
  - E[exp(-rate * t)] ~ normal(signal, error) for t, signal, error in "noisy-decay.csv"
queries:
  slow_share: P(rate < 1.5)
  slow_rate: E[rate | rate < 1.5]
  fast_rate: E[rate | rate >= 1.5]
expect:
  - slow_share = 0.6011 +- 0.0001
  - slow_rate = 0.5086 +- 0.0001
  - fast_rate = 2.9998 +- 0.0001
