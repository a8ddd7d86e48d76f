# Four moments give the exponential of a quartic. A fourth moment well under the normal's 3
# splits it into two peaks, and the third makes them unequal. Try --plot density.png.
title: Two peaks from four moments
support:
  x: real
constraints:
  - E[x] = 0
  - E[x^2] = 1
  - E[x^3] = 0.2
  - E[x^4] = 1.6
queries:
  left: P(x < 0)
  valley: P(-0.25 < x < 0.25)
expect:
  - left = 0.539318 +- 1e-6
  - valley = 0.089000 +- 1e-6
  - entropy = 1.176972 +- 1e-6
