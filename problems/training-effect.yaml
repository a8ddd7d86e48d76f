# The effect of a training course on those who took it (the ATT), with its 95% interval. The 160 people are
# simulated, with a true effect of 2. The trained were younger and poorer, so the raw difference is negative.
# Try `--plot love.png`, or drop `to` for the effect on everyone (the ATE).
title: The effect of training on the trained
support: training-effect.csv
design: independent
constraints:
  - balance: [age, schooling, area, pay_before]
    by: trained
    to: trained = 1
queries:
  raw: observed(E[pay_after | trained = 1] - E[pay_after | trained = 0])
  effect: E[pay_after | trained = 1] - E[pay_after | trained = 0]
expect:
  - effect = 2.106492 +- 1e-6
  - E[age | trained = 0] = observed(E[age | trained = 1])
