# 2^300 outcomes, none of them listed: each constraint ties only two neighbours, so the answer is exact.
# It is a Markov chain, and a correlation falls by a factor of 0.6 with each step.
title: A chain of 300 spins
params:
  n: 300
  link: 0.6
support:
  s[1..n]: [-1, 1]
features:
  magnetisation: sum(v for v in s)
constraints:
  - E[s[i] * s[i + 1]] = link for i in 1..n - 1
queries:
  seven_apart: E[s[10] * s[17]]
  spread: SD[magnetisation]
  lopsided: P(abs(magnetisation) >= 100)
expect:
  - seven_apart = link^7
  - entropy = log(2) - (n - 1) * ((1 + link) * log((1 + link) / 2) + (1 - link) * log((1 - link) / 2)) / 2
