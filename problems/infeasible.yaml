# Each target is within reach alone, but a mean of 4.8 needs E[x^2] of at least 23.2.
# The error names the two that clash and leaves out the one that is innocent.
title: A die that cannot exist
support:
  x: 1..6
constraints:
  - P(x = 1) <= 0.5
  - E[x] = 4.8
  - E[x^2] = 22
expect: infeasible
