# Matching each mean and each pair's product gives an Ising model: the multipliers are its fields
# and couplings. It gives a chance to patterns never seen, such as all four up. The counts are made up.
title: An Ising model of four spins
support:
  s1: [-1, 1]
  s2: [-1, 1]
  s3: [-1, 1]
  s4: [-1, 1]
data:
  weight: times
  table:
    - {s1: -1, s2: -1, s3: -1, s4: -1, times: 120}
    - {s1: 1, s2: -1, s3: -1, s4: -1, times: 22}
    - {s1: -1, s2: 1, s3: -1, s4: -1, times: 18}
    - {s1: -1, s2: -1, s3: 1, s4: -1, times: 20}
    - {s1: -1, s2: -1, s3: -1, s4: 1, times: 25}
    - {s1: 1, s2: 1, s3: -1, s4: -1, times: 15}
    - {s1: -1, s2: 1, s3: 1, s4: -1, times: 11}
    - {s1: -1, s2: -1, s3: 1, s4: 1, times: 13}
    - {s1: 1, s2: -1, s3: 1, s4: -1, times: 4}
    - {s1: -1, s2: 1, s3: -1, s4: 1, times: 5}
    - {s1: 1, s2: -1, s3: -1, s4: 1, times: 3}
    - {s1: 1, s2: 1, s3: 1, s4: -1, times: 8}
    - {s1: -1, s2: 1, s3: 1, s4: 1, times: 6}
constraints:
  - E[s] = observed for s in variables
  - E[a * b] = observed for a, b in pairs(variables)
queries:
  all_up: P(s1 + s2 + s3 + s4 = 4)
expect:
  - all_up = 0.002861 +- 1e-6
  - entropy = 1.982904 +- 1e-6
