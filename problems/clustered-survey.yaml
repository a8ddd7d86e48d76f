# 160 made-up respondents, from 16 villages that were drawn within three regions. They are raked to
# the census, and the jackknife rakes them again without each village in turn.
# Write the estimates with --table queries -o estimates.csv.
title: A clustered survey, to a table of estimates with errors
support: clustered-survey.csv
prior: weight
design: {strata: region, cluster: village, fpc: villages}
constraints:
  - margin: sex
    target: {female: 13770, male: 13230}
  - margin: age
    target: {18-39: 9720, 40-64: 11340, 65+: 5940}
queries:
  mean_income: E[income]
  median_income: quantile(income, 0.5)
  people_online: Total[online]
  income: E[income | region = r] for r in levels(region)
  online: P(online = 1 | age = a and sex = s) for a in levels(age) for s in levels(sex)
expect:
  - mean_income = 34.405 +- 0.001
  - people_online = 18123 +- 1
