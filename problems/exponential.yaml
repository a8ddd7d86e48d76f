# A mean on the half line gives the exponential, which has no memory: ten minutes of
# waiting say nothing about the next five.
title: A wait with a known mean
params:
  mean: 4
support:
  wait: real 0..inf
constraints:
  - E[wait] = mean
queries:
  over_five: P(wait > 5)
  five_more: P(wait > 15 | wait > 10)
expect:
  - over_five = exp(-5 / mean) +- 1e-7
  - five_more = over_five +- 1e-7
  - entropy = 1 + log(mean) +- 1e-7
