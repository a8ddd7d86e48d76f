# Of all densities on the line with a given mean and spread, the normal has the most entropy.
title: A mean and a standard deviation on the line
support:
  height: real
constraints:
  - E[height] = 170
  - SD[height] = 8
queries:
  within_one_sd: P(162 <= height <= 178)
  upper: quantile(height, 0.975)
expect:
  - within_one_sd = 0.682689 +- 1e-6
  - upper = 185.6797 +- 0.0001
  - entropy = log(2 * pi * e * 8^2) / 2
