# Three quantiles of a made-up estimate, turned into a density that adds nothing to them:
# it is flat between one quantile and the next.
title: How long will the project take?
support:
  days: real 0..60
constraints:
  - optimistic: P(days <= 10) = 0.1
  - median: P(days <= 20) = 0.5
  - pessimistic: P(days <= 35) = 0.9
queries:
  mean: E[days]
  within_30: P(days <= 30)
  safe_deadline: quantile(days, 0.95)
expect:
  - mean = 22.25 +- 1e-6
  - within_30 = 0.5 + 0.4 * 10/15 +- 1e-7
  - safe_deadline = 47.5 +- 1e-5
