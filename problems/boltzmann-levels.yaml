# A temperature is a multiplier: λ = -1/kT on the energy. Fix λ and the mean energy follows.
# The outcomes are states, so the entropy is the thermodynamic one, in units of k. A level's g states share its energy.
# The levels are made up; energies are in eV.
title: Energy levels at room temperature
params:
  k: 8.617333262e-5
  T: 300
support:
  level: [ground, first, second, third]
  state: 1..7
features:
  energy: 0 if level = "ground" else 0.02 if level = "first" else 0.05 if level = "second" else 0.12
  g: 1 if level = "ground" else 3 if level = "first" else 5 if level = "second" else 7
where: state <= g
constraints:
  - lambda[energy] = -1 / (k * T)
queries:
  share: P(level = name) for name in levels(level)
  mean_energy: E[energy]
  heat_capacity: Var[energy] / (k * T)^2  # in units of k
expect:
  - mean_energy = 0.02265625 +- 1e-8
  - heat_capacity = 0.802720 +- 1e-6
  - P(level = "first") / P(level = "ground") = 3 * exp(-0.02 / (k * T))
  - entropy = mean_energy / (k * T) - log(P(level = "ground"))  # S = U/T + k log Z
