# A log-linear model: keep each two-way margin of a three-way table and nothing more. The fit
# then has one odds ratio for the drug, the same in both clinics. The counts are made up.
title: A contingency table with no three-way interaction
support:
  clinic: observed
  treatment: observed
  result: observed
data:
  weight: patients
  table:
    - {clinic: north, treatment: drug, result: better, patients: 42}
    - {clinic: north, treatment: drug, result: same, patients: 18}
    - {clinic: north, treatment: placebo, result: better, patients: 21}
    - {clinic: north, treatment: placebo, result: same, patients: 19}
    - {clinic: south, treatment: drug, result: better, patients: 14}
    - {clinic: south, treatment: drug, result: same, patients: 26}
    - {clinic: south, treatment: placebo, result: better, patients: 12}
    - {clinic: south, treatment: placebo, result: same, patients: 48}
features:
  north: clinic = "north"
  drug: treatment = "drug"
  better: result = "better"
constraints:
  - margin: [clinic, treatment]
    target: observed
  - margin: [clinic, result]
    target: observed
  - margin: [treatment, result]
    target: observed
queries:
  on_drug: P(better | north and drug)
  on_placebo: P(better | north and not drug)
  odds_ratio: on_drug / (1 - on_drug) / (on_placebo / (1 - on_placebo))
expect:
  - on_drug = 0.700848 +- 1e-6
  - odds_ratio = 2.130510 +- 1e-6
