# Matching these two moments is logistic regression: their multipliers are the intercept and the
# slope, -3.824 and 0.815. The students are made up.
title: Passing an exam, given the hours of study
support:
  passed: [0, 1]
data:
  - {hours: 1, passed: 0}
  - {hours: 2, passed: 0}
  - {hours: 2, passed: 0}
  - {hours: 3, passed: 1}
  - {hours: 4, passed: 0}
  - {hours: 4, passed: 0}
  - {hours: 5, passed: 1}
  - {hours: 6, passed: 0}
  - {hours: 6, passed: 1}
  - {hours: 7, passed: 1}
  - {hours: 8, passed: 1}
  - {hours: 9, passed: 1}
given: [hours]
constraints:
  - intercept: E[passed] = observed
  - slope: E[passed * hours] = observed
queries:
  after_two: P(passed = 1 | hours = 2)
  after_seven: P(passed = 1 | hours = 7)
expect:
  - after_two = 0.100308 +- 1e-6
  - after_seven = 0.867755 +- 1e-6
  - entropy = 0.436158 +- 1e-6
