# Each new fact can only lower the entropy. This one narrows the spread:
# with the mean alone, E[x^2] would be 24.93 and the entropy 1.4815.
title: A die with a known mean and mean square
support:
  x: 1..6
constraints:
  - E[x] = 4.8
  - E[x^2] = 24.5
queries:
  six: P(x = 6)
expect:
  - six = 0.358659 +- 1e-6
  - entropy = 1.456625 +- 1e-6
  - Var[x] = 24.5 - 4.8^2
