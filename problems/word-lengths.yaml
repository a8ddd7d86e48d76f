# A mean alone gives a geometric decay, so the shortest word is the likeliest. Real text peaks later:
# a gap like that shows that a constraint is missing.
title: Words that average five letters
params:
  longest: 20
support:
  letters: 1..longest
constraints:
  - E[letters] = 5
queries:
  one_letter: P(letters = 1)
  over_ten: P(letters > 10)
  median: quantile(letters, 0.5)
expect:
  - one_letter = 0.191136 +- 1e-6
  - over_ten = 0.110585 +- 1e-6
  - median = 4
