# Which facts are worth a constraint? In these made-up trips only snow and the hour cause delays.
# `solve` fits just the share of late trains. This adds the best candidates until held-out trips
# are predicted no better:
#   maxent select feature-selection.yaml --holdout feature-selection-holdout.csv
title: Finding out what makes trains late
support:
  arrival: observed
data: feature-selection.csv
given: [weather, hour, line]
constraints:
  - margin: arrival
    target: observed
candidates:
  - margin: [arrival, weather]
    target: observed
  - margin: [arrival, hour]
    target: observed
  - margin: [arrival, line]
    target: observed
expect:
  - P(arrival = "late") = 38/100
