# Knowing only the range gives a flat density. Its differential entropy is the log of the width,
# so it depends on the units and, as here, can be negative.
title: Nothing known on an interval
support:
  x: real 0..0.5
expect:
  - E[x] = 0.25
  - Var[x] = 0.5^2 / 12
  - entropy = log(0.5)
