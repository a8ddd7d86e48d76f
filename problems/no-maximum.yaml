# A mean does not hold a density together on the whole line: a wider one always has more entropy.
# Add SD[x] = 1, or bound x, and there is an answer.
title: Only a mean on the line
support:
  x: real
constraints:
  - E[x] = 1
expect: no_maximum
