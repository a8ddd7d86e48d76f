# Two-way margins that overlap, and close loops, over 12 variables: 149 million combinations, too many to list.
# `maxent sample` draws records that keep every margin and add nothing else. The 400 rows are simulated.
title: Synthetic records from overlapping margins
support: observed
data: synthetic-records.csv
constraints:
  - {margin: [region, dwelling], target: observed}
  - {margin: [region, commute], target: observed}
  - {margin: [dwelling, tenure], target: observed}
  - {margin: [dwelling, rooms], target: observed}
  - {margin: [rooms, household], target: observed}
  - {margin: [household, age], target: observed}
  - {margin: [age, tenure], target: observed}
  - {margin: [age, health], target: observed}
  - {margin: [age, education], target: observed}
  - {margin: [education, sector], target: observed}
  - {margin: [education, income], target: observed}
  - {margin: [income, tenure], target: observed}
  - {margin: [income, cars], target: observed}
  - {margin: [cars, commute], target: observed}
queries:
  # No margin holds this pair.
  owns: P(tenure = "owns" | education = level) for level in levels(education)
expect:
  - P(tenure = "owns" and income = 6) = observed
