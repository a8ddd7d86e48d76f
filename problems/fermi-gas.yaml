# No state holds more than one fermion, so a cold gas fills its levels from the bottom up.
# Level n of a harmonic trap has (n + 1)(n + 2) states, spin included: 40 atoms need E[n] >= 2.25.
title: A cold Fermi gas in a trap
statistics: fermi-dirac
support:
  n: 0..10
prior: (n + 1) * (n + 2)
total: 40
constraints:
  - E[n] = 2.6
queries:
  ground_filling: total * P(n = 0) / 2
  excited_atoms: total * P(n > 3)
expect:
  - ground_filling = 0.996475 +- 1e-6
  - excited_atoms = 9.12338 +- 1e-5
