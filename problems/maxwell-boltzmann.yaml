# The prior is the base measure: velocities with speed v fill a shell whose area grows as v^2.
# Without it the answer would be half a normal. SI units need no rescaling.
title: Speeds of nitrogen molecules
params:
  mass: 4.652e-26
  k: 1.380649e-23
  T: 300
support:
  v: real 0..inf
prior: v^2
features:
  energy: mass * v^2 / 2
constraints:
  - E[energy] = 3/2 * k * T
queries:
  mean_speed: E[v]
  rms_speed: sqrt(E[v^2])
expect:
  - mean_speed = sqrt(8 * k * T / (pi * mass)) +- 0.0001
  - rms_speed = sqrt(3 * k * T / mass) +- 0.0001
