# Below a critical temperature, about 9 here, the excited levels cannot hold all the bosons and the
# rest condense into the ground state. Energy and temperature are in units of the level spacing.
title: Bose-Einstein condensation in a trap
statistics: bose-einstein
params:
  T: 6
support:
  n: 0..200
prior: (n + 1) * (n + 2) / 2
total: 1000
constraints:
  - lambda[n] = -1 / T
queries:
  condensed: P(n = 0)
  energy_per_atom: E[n]
expect:
  - condensed = 0.642660 +- 1e-6
  - energy_per_atom = 5.033456 +- 1e-6
