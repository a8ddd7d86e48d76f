# With nothing known, no face is favoured. No distribution on n outcomes has more entropy than log n.
title: A fair die
support:
  x: 1..6
expect:
  - P(x = 6) = 1/6
  - E[x] = 3.5
  - entropy = log(6)
