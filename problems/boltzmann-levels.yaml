# A temperature is a multiplier: λ = -1/kT on the energy. Fix λ and the mean energy follows.
# The prior counts the states in each level. The levels are made up; energies are in eV.
title: Energy levels at room temperature
params:
  k: 8.617333262e-5
  T: 300
support:
  - {level: ground, energy: 0.0, g: 1}
  - {level: first, energy: 0.02, g: 3}
  - {level: second, energy: 0.05, g: 5}
  - {level: third, energy: 0.12, g: 7}
prior: g
constraints:
  - lambda[energy] = -1 / (k * T)
queries:
  mean_energy: E[energy]
  heat_capacity: Var[energy] / (k * T)^2  # in units of k
expect:
  - mean_energy = 0.02265625 +- 1e-8
  - heat_capacity = 0.802720 +- 1e-6
  - P(level = "first") / P(level = "ground") = 3 * exp(-0.02 / (k * T))
