# Reweight 40 made-up respondents to match a town of 10,000. Plain raking would multiply some
# design weights by 3.83; here the cap and the targets hold together.
# Write the weights with -o weighted.csv.
title: Raking a survey, with a cap on the weights
support: survey-raking.csv
prior: design_weight
total: 10000
weight_ratio:
  min: 0.5
  max: 3.7
constraints:
  - margin: sex
    target: {female: 0.51, male: 0.49}
  - margin: age
    target: {young: 3000, middle: 4000, old: 3000}
queries:
  approval_before: observed(P(approves = 1))
  approval: P(approves = 1)
expect:
  - approval_before = 0.419192 +- 1e-6
  - approval = 0.4965 +- 0.0001
  - ess = 28.59 +- 0.01
  - max_ratio = 3.7
