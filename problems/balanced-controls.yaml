# Entropy balancing: weight the untrained until they match the trained in age and schooling, then
# compare earnings. Unweighted, the older controls hide the gain. The people are made up.
title: A control group balanced against the treated
support:
  - {trained: 1, age: 26, schooling: 12, earnings: 31}
  - {trained: 1, age: 31, schooling: 14, earnings: 37}
  - {trained: 1, age: 35, schooling: 12, earnings: 35}
  - {trained: 1, age: 40, schooling: 16, earnings: 44}
  - {trained: 0, age: 23, schooling: 10, earnings: 24}
  - {trained: 0, age: 27, schooling: 14, earnings: 31}
  - {trained: 0, age: 30, schooling: 12, earnings: 30}
  - {trained: 0, age: 34, schooling: 16, earnings: 38}
  - {trained: 0, age: 38, schooling: 11, earnings: 31}
  - {trained: 0, age: 44, schooling: 14, earnings: 39}
  - {trained: 0, age: 49, schooling: 12, earnings: 38}
  - {trained: 0, age: 53, schooling: 18, earnings: 50}
  - {trained: 0, age: 58, schooling: 16, earnings: 48}
where: trained = 0
data:
  where: trained = 1
constraints:
  - E[v] = observed for v in [age, schooling]
queries:
  effect: observed(E[earnings]) - E[earnings]
expect:
  - E[age] = 33
  - effect = 3.32535 +- 1e-5
  - ess = 6.14165 +- 1e-5
