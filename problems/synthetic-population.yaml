# Reweight 48 made-up households to the counts of each of five zones, and round them to whole households.
# Write one row for every household of the town with --expand -o population.csv.
title: A synthetic population for five zones
support: synthetic-population.csv
each: synthetic-population-zones.csv
prior: base
total: each.households
integer: true
constraints:
  - margin: tenure
    target:
      own: each.owners
      rent: each.households - each.owners
  - Total[size = 1] = each.single
  - Total[size] = each.persons
  - Total[workers] = each.workers
queries:
  cars: Total[cars]
  carless: P(cars = 0)
expect:
  - Total[size] = each.persons
  - cars <= 2 * each.households
