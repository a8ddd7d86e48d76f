# Knowing only the mean, tilt the faces no more than it demands.
title: A die that averages 4.8
support:
  x: 1..6
constraints:
  - E[x] = 4.8
expect:
  - entropy = 1.4815 +- 0.0001
