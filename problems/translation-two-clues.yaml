# After Berger, Della Pietra and Della Pietra (1996). The two clues overlap on "dans", so sharing
# equally no longer settles it. Each clue multiplies its words by one factor, exp(λ).
title: Translating "in" into French, with two clues
support:
  word: [dans, en, à, au cours de, pendant]
features:
  dans_or_en: word in ["dans", "en"]
  dans_or_a: word in ["dans", "à"]
constraints:
  - P(dans_or_en) = 3/10
  - P(dans_or_a) = 1/2
queries:
  dans: P(word = "dans")
expect:
  - dans = 0.185857 +- 1e-6
  - P(word = "pendant") = P(word = "au cours de")
